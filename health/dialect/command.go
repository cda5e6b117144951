package dialect

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// The words that stand in a command for what the monitor does not know or may not show.
const (
	ModelPlaceholder = "PATH_TO_MODEL"
	PeersPlaceholder = "INITIAL_PEER_ADDRESS"
	IPPlaceholder    = "YOUR_PUBLIC_IP"
)

// RouterPort is the port that a command suggests for a server behind a router. Any free one will do.
const RouterPort = "31330"

// Join describes a server to be started.
type Join struct {
	Prefix, Repository string
	// Span is empty for a server that chooses its blocks itself.
	Span Span
	// InitialPeers is empty for a viewer who may not see them.
	InitialPeers []string
	// Options are further arguments, such as one of Traits' Flags and then its value.
	Options []string
	// BehindRouter gives it a fixed port, to be forwarded, and a place for the public address.
	BehindRouter bool
}

var hubName = regexp.MustCompile(`^\w[\w.-]{0,95}(/\w[\w.-]{0,95})?$`)

// ModelArgument returns the name by which a server downloads the model of a repository, or else ModelPlaceholder.
func ModelArgument(repository string) string {
	name := strings.TrimSuffix(strings.TrimPrefix(repository, "https://huggingface.co/"), "/")
	if !hubName.MatchString(name) {
		return ModelPlaceholder
	}
	return name
}

func shellWords(texts []string) []string {
	words := make([]string, len(texts))
	for i, text := range texts {
		words[i] = shellWord(text)
	}
	return words
}

var bareWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes text as one word. A character that cannot be seen is spelled out, so that what is read is what runs.
func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	var word strings.Builder
	for _, r := range text {
		switch {
		case r == '\'':
			word.WriteString(`'"'"'`)
		case r == '\\': // fish, unlike sh, has escapes inside single quotes
			word.WriteString(`'"\\"'`)
		case unicode.IsPrint(r):
			word.WriteRune(r)
		default:
			word.WriteString(`'$'`)
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&word, `\%03o`, b)
			}
			word.WriteString(`''`)
		}
	}
	return "'" + word.String() + "'"
}
