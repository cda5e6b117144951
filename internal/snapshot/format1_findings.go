package snapshot

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/health/seen"
)

// finding1 is a finding as format 1 stored it.
type finding1 struct {
	Code                     finding.Code
	Summary, Address, Detail string
	PeerID                   string `json:"peer_id"`
}

// part returns the group of a pattern in the summary, or "".
func (f finding1) part(pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(f.Summary); match != nil {
		return match[1]
	}
	return ""
}

// number is part for a figure. It is 0 if the summary has none.
func (f finding1) number(pattern string) float64 {
	n, _ := strconv.ParseFloat(f.part(pattern), 64)
	return n
}

// byWords returns the meaning of the first words, in alphabetical order, that a sentence has.
func byWords[T any](sentence string, otherwise T, meanings map[string]T) T {
	for _, words := range slices.Sorted(maps.Keys(meanings)) {
		if strings.Contains(sentence, words) {
			return meanings[words]
		}
	}
	return otherwise
}

// errorWords has the words by which format 1 told each class of error. A bootstrap peer's findings quote them.
var errorWords = map[string]seen.Error{
	"knows an address":         {Class: seen.NoAddress},
	"only loopback or private": {Stage: seen.Connecting, Class: seen.NotAllowed},
	"does not resolve":         {Stage: seen.Resolving, Class: seen.NoSuchName},
	"DNS gives":                {Stage: seen.Resolving, Class: seen.ResolverSilent},
	"connection was refused":   {Stage: seen.Connecting, Class: seen.Refused},
	"Nothing answers on":       {Stage: seen.Connecting, Class: seen.TimedOut},
	"answers the libp2p":       {Stage: seen.Handshaking, Class: seen.TimedOut},
	"fails the libp2p":         {Stage: seen.Handshaking, Class: seen.Malformed},
	"Another peer answers":     {Stage: seen.Handshaking, Class: seen.WrongPeer},
	"host is down":             {Stage: seen.Connecting, Class: seen.HostUnreachable},
	"The connection failed":    {Stage: seen.Connecting, Class: seen.BrokenOff},
	"hold a place":             {Stage: seen.Connecting, Class: seen.NoReservation},
	"relays for nobody":        {Stage: seen.Connecting, Class: seen.NotARelay},
	"refuses the connection":   {Stage: seen.Connecting, Class: seen.RelayRefused},
	"had no room":              {Stage: seen.Connecting, Class: seen.RelayBusy},
	"has no route":             {Stage: seen.Connecting, Class: seen.NoRoute},
	"uses a transport":         {Stage: seen.Connecting, Class: seen.NoTransport},
	"its turn did not come":    {Class: seen.NoTurn},
	"own link was congested":   {Stage: seen.Calling, Class: seen.OwnLink},
	"does not offer":           {Stage: seen.Calling, Class: seen.Unsupported},
	"not a hivemind DHT node":  {Stage: seen.Calling, Class: seen.Unsupported},
	"never answers":            {Stage: seen.Calling, Class: seen.TimedOut},
	"slow, lossy or saturated": {Stage: seen.Calling, Class: seen.TimedOut},
	"with an error":            {Stage: seen.Calling, Class: seen.Raised},
	"refuses DHT calls":        {Stage: seen.Calling, Class: seen.Raised},
	"with nonsense":            {Stage: seen.Calling, Class: seen.BrokenOff},
	"break the protocol":       {Stage: seen.Calling, Class: seen.Malformed},
	"when the crawl ended":     {},
}

func (f finding1) asError() seen.Error {
	otherwise := seen.Error{Stage: seen.Connecting, Class: seen.BrokenOff}
	switch {
	case f.Code == finding.NotChecked:
		otherwise.Class = seen.Interrupted
	case f.part(`(Its relay \S+ cannot)`) != "":
		otherwise.Class = seen.RelayDown
	}
	e := byWords(f.Summary, otherwise, errorWords)
	e.Address, e.Detail = f.Address, f.Detail
	e.Peer = f.part(`(?:Its relay|The peer|answers on \w+ port \d+:) …?(\w+)`)
	return e
}

func errorsOf(findings ...finding1) seen.Errors {
	var errs seen.Errors
	for _, f := range findings {
		if e := f.asError(); e.Class != "" {
			errs = append(errs, e)
		}
	}
	return errs
}

func (f finding1) trialClass() seen.Class {
	return byWords(f.Summary, seen.NoSchema, map[string]seen.Class{
		"returns an error": seen.Raised, "does not understand": seen.Raised, "without an answer": seen.BrokenOff,
		"does not come back": seen.TimedOut, "NaN": seen.NotANumber, "something other": seen.Malformed,
		"no room": seen.CacheFull, "does not host": seen.BlockNotHosted, "no protocol": seen.NoProtocol,
		"over a protocol": seen.OtherProtocol, "an encoding": seen.UnknownEncoding,
	})
}
