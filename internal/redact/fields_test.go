package redact

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/swarmvitals/swarmvitals/internal/subject"
)

// public has the text fields that a visitor may see as they are, since the monitor makes them or has checked their form.
// Fields named PeerID or Prefix are public too, as is one of a named string type, which is a code.
var public = strings.Fields(`
	finding.Facts.Model finding.Facts.Peers
	judge.Model.WholeModelNodes judge.Peer.ID judge.Peer.Relays judge.Server.Model judge.Server.PingsToMe judge.Sighting.Witness
	doctor.Diagnosis.Link whatif.Stopped.Name ask.RollOut.Batches ask.RollOut.HeldBack
	fleet.Backend.Hash fleet.Backend.Hashes fleet.Endpoint.ID fleet.Endpoint.Tenant fleet.Instance.Tenant
	subject.Cause.Code subject.Span.Model subject.Span.State subject.KnownPeer.ID
	alert.Alert.ID alert.Alert.Page
`)

// elsewhere has the fields that a site withholds from visitors under any policy.
var elsewhere = strings.Fields(`alert.Alert.SilencedBy alert.Alert.Told alert.Alert.ToldWith`)

// unexported has the fields that no policy can reach, and that no method of their type shows.
var unexported = strings.Fields(`
	judge.Report.observation judge.Peer.causes alert.Alert.fault alert.Alert.follows
	fleet.Backend.place fleet.Backend.gauges fleet.Backend.recalled
`)

const planted = "203.0.113.9"

// planter fills every text of a value with an address and the name of its field.
type planter struct {
	// within has the structs around the value, so that a finding's causes end.
	within []reflect.Type
	// unreached has the unexported fields that can hold text.
	unreached map[string]bool
}

func (p *planter) plant(v reflect.Value, field string) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[string]():
		v.SetString(planted + " " + field)
	case t == reflect.TypeFor[[]byte]():
		v.SetBytes([]byte(planted + " " + field))
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		p.plant(v.Elem(), field)
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		p.plant(v.Index(0), field)
	case t.Kind() == reflect.Map:
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		p.plant(key, field)
		p.plant(value, field)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, value)
	case t.Kind() == reflect.Interface:
		p.unreached[field] = true
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		p.plantFields(v)
	}
}

func (p *planter) plantFields(v reflect.Value) {
	if first := slices.Index(p.within, v.Type()); first >= 0 && slices.Contains(p.within[first+1:], v.Type()) {
		return
	}
	p.within = append(p.within, v.Type())
	for f := range v.Type().Fields() {
		name := v.Type().String() + "." + f.Name
		switch {
		case f.Name == "PeerID", f.Name == "Prefix", slices.Contains(slices.Concat(public, elsewhere, unexported), name):
		case f.IsExported() || f.Anonymous:
			p.plant(v.FieldByIndex(f.Index), name)
		default:
			standIn := reflect.New(f.Type).Elem()
			if p.plant(standIn, name); len(plantedIn(standIn)) > 0 {
				p.unreached[name] = true
			}
		}
	}
	p.within = p.within[:len(p.within)-1]
}

// plantedIn returns the fields whose planted address is in a value.
func plantedIn(v reflect.Value) (fields []string) {
	switch {
	case v.Kind() == reflect.String, v.Type() == reflect.TypeFor[[]byte]():
		if field, found := strings.CutPrefix(v.Convert(reflect.TypeFor[string]()).String(), planted+" "); found {
			return []string{field}
		}
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return plantedIn(v.Elem())
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Map:
		for key, item := range v.Seq2() {
			fields = slices.Concat(fields, plantedIn(key), plantedIn(item))
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fields = append(fields, plantedIn(v.Field(i))...)
		}
	}
	return fields
}

func checkFields[T any](t *testing.T, show func(T) T) {
	t.Helper()
	var original T
	p := planter{unreached: map[string]bool{}}
	p.plant(reflect.ValueOf(&original).Elem(), "")
	before := plantedIn(reflect.ValueOf(original))
	leaks := slices.AppendSeq(plantedIn(reflect.ValueOf(show(original))), maps.Keys(p.unreached))
	for _, field := range slices.Compact(slices.Sorted(slices.Values(leaks))) {
		t.Errorf("%s can show a visitor an address, in a %T; give it a rule in this package, or list it in this test", field, original)
	}
	if after := plantedIn(reflect.ValueOf(original)); len(before) == 0 || len(after) != len(before) {
		t.Errorf("the original %T had %d addresses, and now has %d", original, len(before), len(after))
	}
}

func TestEveryTextFieldHasARule(t *testing.T) {
	checkFields(t, noAddresses.Report)
	checkFields(t, noAddresses.Fleet)
	checkFields(t, noAddresses.Diagnosis)
	checkFields(t, noAddresses.WhatIf)
	checkFields(t, noAddresses.KnownPeer)
	checkFields(t, noAddresses.Alert)
	checkFields(t, func(e subject.Event) subject.Event {
		e.Subject.Kind = subject.BackendKind
		return noAddresses.Event(e)
	})
	checkFields(t, func(e subject.Event) subject.Event {
		e.Subject, e.Member, e.Model = subject.Peer("ID"), "ID", "prefix"
		return noAddresses.Event(e)
	})
}
