package clearml

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject/sample"
)

var errUnknownContainer = refuse(http.StatusBadRequest, subcodeNotRegistered, "Container is not registered")

func (s *Service) register(ctx context.Context, r request) (any, error) {
	var fields struct {
		description
		Timeout *number `json:"timeout"`
	}
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	status, err := fields.status(time.Now())
	if err != nil {
		return nil, err
	}
	registration := Registration{RegisteredAt: status.LastUpdate, Timeout: s.config.ContainerTimeout}
	if fields.Timeout != nil {
		if *fields.Timeout < 1 {
			return nil, invalid("timeout must be at least 1")
		}
		registration.Timeout = fields.Timeout.seconds(maxTimeout)
	}
	return nil, s.put(ctx, r.Tenant, Container{registration, status}, replace)
}

func (s *Service) statusReport(ctx context.Context, r request) (any, error) {
	var fields statusFields
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	status, err := fields.status(time.Now())
	if err != nil {
		return nil, err
	}
	if status.URL == "" {
		return nil, invalid("endpoint_url is required in a status report")
	}
	status.Stats, status.CPUs, status.GPUs = fields.stats(), len(fields.Machine.CPUUsage), len(fields.Machine.GPUUsage)
	mode := keepOrFail
	if *s.config.AutoRegister {
		mode = keepOrCreate
	}
	registration := Registration{RegisteredAt: status.LastUpdate, Timeout: s.config.ContainerTimeout, Automatic: true}
	if err := s.put(ctx, r.Tenant, Container{registration, status}, mode); err != nil {
		return nil, err
	}
	if s.options.History != nil {
		s.options.History.AddSample(sample.Sample{
			Time: status.LastUpdate, Tenant: r.Tenant, Endpoint: EndpointID(r.Tenant, status.URL),
			Container: status.ID, Values: fields.values(),
		})
	}
	return nil, nil
}

func (s *Service) put(ctx context.Context, tenant string, c Container, mode writeMode) error {
	moved, err := s.registry.put(ctx, tenant, c, mode)
	switch {
	case errors.Is(err, errNotRegistered):
		return errUnknownContainer
	case errors.Is(err, errFull):
		// ClearML's client would block on a 429.
		return refuse(http.StatusForbidden, 0, "This tenant has reached its limit of %d containers: unregister some, or raise serving.max_containers",
			s.config.MaxContainers)
	case moved:
		s.options.Moved(tenant)
	}
	return err
}

func (s *Service) unregister(ctx context.Context, r request) (any, error) {
	var fields struct {
		ContainerID string `json:"container_id"`
	}
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	if fields.ContainerID == "" {
		return nil, invalid("container_id is required")
	}
	err := s.registry.remove(ctx, r.Tenant, fields.ContainerID)
	switch {
	case errors.Is(err, errNotRegistered) && *s.config.AutoUnregister:
		return nil, nil
	case errors.Is(err, errNotRegistered):
		return nil, errUnknownContainer
	case err == nil:
		s.options.Moved(r.Tenant)
	}
	return nil, err
}

// names is how every read call introduces an endpoint or a loading container.
type names struct {
	Endpoint   string  `json:"endpoint"`
	Model      string  `json:"model"`
	URL        *string `json:"url"`
	LastUpdate string  `json:"last_update"`
}

func (e Endpoint) names() names {
	n := names{Endpoint: e[0].EndpointName, Model: e[0].ModelName, LastUpdate: isoTime(e.LastUpdate())}
	if e[0].URL != "" {
		n.URL = &e[0].URL
	}
	return n
}

func isoTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000-07:00") }

func (s *Service) endpoints(ctx context.Context, r request) (any, error) {
	type summary struct {
		names
		Instances int `json:"instances"`
		Stats
	}
	containers, err := s.registry.list(ctx, r.Tenant)
	if err != nil {
		return nil, err
	}
	_, endpoints := Group(containers)
	summaries := make([]summary, len(endpoints))
	for i, e := range endpoints {
		summaries[i] = summary{e.names(), len(e), e.Stats()}
		if summaries[i].Requests == nil {
			summaries[i].Requests = new(int64)
		}
	}
	return map[string]any{"endpoints": summaries}, nil
}

func (s *Service) loadingInstances(ctx context.Context, r request) (any, error) {
	type instance struct {
		ID string `json:"id"`
		names
		Details
		UptimeSec *int64 `json:"uptime_sec"`
		AgeSec    int64  `json:"age_sec"`
	}
	containers, err := s.registry.list(ctx, r.Tenant)
	if err != nil {
		return nil, err
	}
	loading, _ := Group(containers)
	instances := make([]instance, len(loading))
	for i, c := range loading {
		age := max(time.Since(c.RegisteredAt), 0) // another instance's clock can be ahead
		instances[i] = instance{c.ID, Endpoint{c}.names(), c.Details, c.UptimeSec, int64(age / time.Second)}
	}
	return map[string]any{"instances": instances}, nil
}

func (s *Service) endpointDetails(ctx context.Context, r request) (any, error) {
	var fields struct {
		EndpointURL *string `json:"endpoint_url"`
	}
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	if fields.EndpointURL == nil {
		return nil, invalid("endpoint_url is required")
	}
	containers, err := s.registry.list(ctx, r.Tenant)
	if err != nil {
		return nil, err
	}
	_, endpoints := Group(containers)
	for _, e := range endpoints {
		if e[0].URL == *fields.EndpointURL {
			return e.details(), nil
		}
	}
	return nil, refuse(http.StatusBadRequest, subcodeNoContainers, "No container instances found for this endpoint_url")
}

func (e Endpoint) details() any {
	type instance struct {
		ID string `json:"id"`
		Stats
		LastUpdate string      `json:"last_update"`
		Reference  []Reference `json:"reference"`
		CPUCount   int         `json:"cpu_count"`
		GPUCount   int         `json:"gpu_count"`
	}
	instances := make([]instance, len(e))
	for i, c := range e {
		instances[i] = instance{c.ID, c.Stats, isoTime(c.LastUpdate), append([]Reference{}, c.Reference...), c.CPUs, c.GPUs}
	}
	return struct {
		names
		Details
		UptimeSec *int64     `json:"uptime_sec"`
		Instances []instance `json:"instances"`
	}{e.names(), e[0].Details, e.Stats().UptimeSec, instances}
}
