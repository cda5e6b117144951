package redact

import (
	"reflect"
	"regexp"
	"strings"
)

// treatment is what becomes of a field under HideAddresses.
type treatment int

const (
	// asText is the default: all text in the field, at any depth, loses whatever looks like an address.
	asText treatment = iota
	// emptied is for an address, and for a raw error, which can name a host in any form.
	emptied
	// kept is for a DHT prefix, by which other values refer to a model. It can have no dot.
	kept
	// asLink is emptied if it has an address, since part of a URL is no use.
	asLink
	// asVersion is text, in which four numbers alone are no address.
	asVersion
)

var (
	addressField = regexp.MustCompile(`(?:[Aa]ddrs?|Address(?:es)?|URLs?|Hosts?|IPs?|Location|Country|CountryCode|City|Detail|Err|Error)$|^Connected$`)
	portField    = regexp.MustCompile(`Ports?$`)
	addressType  = regexp.MustCompile(`^net(?:/netip|/url)?$|/go-multiaddr$`)
	// addressKey matches the names of announced fields that Petals does not define, such as addrs_signed.
	addressKey  = regexp.MustCompile(`(?i)(?:^|_)(?:\w*addr(?:s|ess|esses)?|urls?|hosts?|hostname|ips?|ports?)(?:_|$)`)
	bareVersion = regexp.MustCompile(`^v?\d+(?:\.\d+){3}[\w+-]*$`)
	peerIDText  = regexp.MustCompile(`^(?:Qm|1)[1-9A-HJ-NP-Za-km-z]{44,}$`)
)

// field is how one exported field of a struct is redacted.
type field struct {
	index int
	treatment
	// namesPeer means that, if it holds a peer ID, the struct is about that peer.
	namesPeer bool
	// isName means that it is the name of the struct's own peer, and isPublicName that of the nearest peer around it.
	isName, isPublicName bool
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		if f := t.Field(i); f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct {
			isText := f.Type.Kind() == reflect.String
			fields = append(fields, field{
				index: i, treatment: treatmentOf(t, f),
				namesPeer:    isText && (f.Name == "PeerID" || f.Name == "ID" || f.Name == "Member"),
				isName:       isText && (f.Name == "Name" || f.Name == "PeerName"),
				isPublicName: f.Name == "PublicName",
			})
		}
	}
	return fields
}

func treatmentOf(owner reflect.Type, f reflect.StructField) treatment {
	switch {
	case !f.IsExported():
		return asText
	case portField.MatchString(f.Name), addressField.MatchString(f.Name) && !isScalar(f.Type):
		return emptied
	case (f.Name == "Prefix" || f.Name == "Model") && f.Type.Kind() == reflect.String && strings.Contains(owner.PkgPath(), "/health"):
		return kept
	case f.Name == "Repository":
		return asLink
	case f.Name == "Version":
		return asVersion
	}
	return asText
}

// isScalar reports whether a type is a number or a truth value.
func isScalar(t reflect.Type) bool { return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Complex128 }
