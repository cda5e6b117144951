package redact

import "github.com/swarmvitals/swarmvitals/internal/fleet"

// Fleet returns what may be seen of the fleet's Report, which can be nil.
func (p Policy) Fleet(original *fleet.Report) *fleet.Report {
	if original == nil || !p.HideAddresses {
		return original
	}
	r := *original
	r.Backends = each(r.Backends, p.backend)
	r.Endpoints = each(r.Endpoints, p.endpoint)
	r.Down = each(r.Down, p.endpoint)
	r.Awaited = each(r.Awaited, p.endpoint)
	r.Loading = each(r.Loading, p.container)
	return &r
}

func (p Policy) backend(b fleet.Backend) fleet.Backend {
	b.URL = ""
	b.Name, b.Reason = p.Text(b.Name), p.Text(b.Reason)
	b.Models, b.Unavailable = each(b.Models, p.servedModel), each(b.Unavailable, p.servedModel)
	b.StrayAliases = each(b.StrayAliases, p.Text)
	b.Trial.Model, b.Trial.Reason = p.Text(b.Trial.Model), p.Text(b.Trial.Reason)
	b.Declines = each(b.Declines, func(d fleet.Decline) fleet.Decline {
		d.Model = p.Text(d.Model)
		return d
	})
	return b
}

func (p Policy) servedModel(m fleet.Model) fleet.Model {
	m.ID, m.Reason = p.Text(m.ID), p.Text(m.Reason)
	m.Aliases = each(m.Aliases, p.Text)
	return m
}

func (p Policy) endpoint(e fleet.Endpoint) fleet.Endpoint {
	e.URL = ""
	e.Name, e.Model, e.Replica = p.Text(e.Name), p.Text(e.Model), p.Text(e.Replica)
	e.Instances = each(e.Instances, p.container)
	return e
}

func (p Policy) container(c fleet.Instance) fleet.Instance {
	c.ID, c.Endpoint, c.Model = p.Text(c.ID), p.Text(c.Endpoint), p.Text(c.Model)
	c.ModelVersion = p.version(c.ModelVersion)
	return c
}
