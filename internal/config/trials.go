package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/swarmvitals/swarmvitals/health/announce"
	"github.com/swarmvitals/swarmvitals/health/weights"
	"github.com/swarmvitals/swarmvitals/internal/net/p2p"
	"github.com/swarmvitals/swarmvitals/internal/setting"
)

// weightsValue has folders by DHT prefix.
type weightsValue map[string]string

// nextFolder finds where another PREFIX=FOLDER starts. A folder's name can have spaces and commas of its own.
var nextFolder = regexp.MustCompile(`[,;\n]\s*([^\s,;=/\\]+\s*=)`)

func (v *weightsValue) Type() string   { return "list" }
func (v *weightsValue) String() string { return "" }

func (v *weightsValue) Set(s string) error {
	for item := range strings.SplitSeq(nextFolder.ReplaceAllString(s, "\x00$1"), "\x00") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		prefix, folder, _ := strings.Cut(item, "=")
		if err := v.add(p2p.Trim(prefix), folder); err != nil {
			return err
		}
	}
	return nil
}

func (v *weightsValue) add(prefix, folder string) error {
	folder = strings.Trim(folder, " \t\r\n\"'")
	if announce.CheckPrefix(prefix) != nil || folder == "" {
		return errors.New("it must be PREFIX=FOLDER, such as StableBeluga2-hf=/models/StableBeluga2")
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(folder, "~/") { // a shell leaves it after the =
		folder = filepath.Join(home, folder[2:])
	}
	if earlier, given := (*v)[prefix]; given && earlier != folder {
		return fmt.Errorf("the weights of %q are given twice", prefix)
	}
	if *v == nil {
		*v = weightsValue{}
	}
	(*v)[prefix] = folder
	return nil
}

// checkTrials refuses a folder that holds no model, and brings the trusted servers' IDs into their usual form.
func (s *Settings) checkTrials() error {
	for i, text := range s.Crawl.TrustedServers {
		id, err := peer.Decode(text[strings.LastIndex(text, "/")+1:]) // a multiaddr ends in the ID
		if err != nil {
			return setting.At(fmt.Errorf("the trusted server %.100q is not a whole peer ID", text), "trusted_servers", i)
		}
		s.Crawl.TrustedServers[i] = id.String()
	}
	if !s.input.taken["weights"] || s.Follow { // only the instance that crawls needs the files
		return nil
	}
	for prefix, folder := range s.Crawl.Weights {
		if _, err := weights.ReadConfig(filepath.Join(folder, "config.json")); err != nil {
			return setting.At(fmt.Errorf("the weights of %q must be a Hugging Face folder with a config.json: %w", prefix, err), "weights")
		}
	}
	return nil
}
