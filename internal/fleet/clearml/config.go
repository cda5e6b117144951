// Package clearml answers ClearML's auth.login and serving.* calls, through which containers report on themselves.
package clearml

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	defaultTenant        = "default"
	defaultTimeout       = 10 * time.Minute
	defaultMaxContainers = 2000
	maxTimeout           = 30 * 24 * time.Hour
)

// Config is the serving section of the config file. Zero values mean the defaults.
type Config struct {
	Credentials []Credential `yaml:"credentials"`
	// ContainerTimeout is the lifetime of a container that asks for no other.
	ContainerTimeout time.Duration `yaml:"container_timeout"`
	// AutoRegister accepts reports from unknown containers, and AutoUnregister their unregistration. Both default to true.
	AutoRegister   *bool `yaml:"auto_register"`
	AutoUnregister *bool `yaml:"auto_unregister"`
	// MaxContainers is for each tenant.
	MaxContainers int `yaml:"max_containers"`
}

// Credential lets its holder read and write one tenant's containers.
type Credential struct {
	Key    string `yaml:"key"`
	Secret string `yaml:"secret"`
	Tenant string `yaml:"tenant"`
	// Public shows the tenant's containers to everyone.
	Public bool `yaml:"public"`
}

func (c Credential) normalized() Credential {
	c.Key, c.Secret = strings.TrimSpace(c.Key), strings.TrimSpace(c.Secret)
	c.Tenant = cmp.Or(strings.TrimSpace(c.Tenant), defaultTenant)
	return c
}

// Enabled reports whether the calls are on.
func (c Config) Enabled() bool { return len(c.Credentials) > 0 }

// PublicTenants returns the tenants that everyone may see, sorted.
func (c Config) PublicTenants() []string {
	var tenants []string
	for _, credential := range c.Credentials {
		if credential.Public {
			tenants = append(tenants, credential.normalized().Tenant)
		}
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// Validate names the first entry at fault. Its errors quote no key or secret.
func (c Config) Validate() error {
	if c.ContainerTimeout != 0 && (c.ContainerTimeout < time.Second || c.ContainerTimeout > maxTimeout) {
		return errors.New("serving.container_timeout must be from 1s to 720h, as in 10m")
	}
	if c.MaxContainers < 0 {
		return errors.New("serving.max_containers must be positive")
	}
	keys, public := map[string]int{}, map[string]bool{}
	for i, credential := range c.Credentials {
		credential = credential.normalized()
		entry := fmt.Sprintf("serving.credentials, entry %d", i+1)
		wasPublic, seen := public[credential.Tenant]
		switch {
		case credential.Key == "" || credential.Secret == "":
			return fmt.Errorf("%s: give it both a key and a secret", entry)
		case strings.Contains(credential.Key, ":"):
			return fmt.Errorf("%s: remove the colon from the key, because Basic authentication cannot carry it", entry)
		case keys[credential.Key] != 0:
			return fmt.Errorf("%s: entry %d has the same key; change one", entry, keys[credential.Key])
		case seen && wasPublic != credential.Public:
			return fmt.Errorf("%s: set public on all credentials of tenant %q, or on none", entry, credential.Tenant)
		}
		keys[credential.Key], public[credential.Tenant] = i+1, credential.Public
	}
	return nil
}
