package templates

import (
	"regexp"
	"strings"

	"github.com/a-h/templ"

	"github.com/swarmvitals/swarmvitals/health/finding"
	"github.com/swarmvitals/swarmvitals/internal/event"
)

// mention is a phrase of a sentence, and the link that is shown in its place.
type mention struct {
	phrase string
	link   templ.Component
}

// withLinks shows a sentence with each mention linked where it first stands by itself.
func withLinks(sentence string, mentions []mention) templ.Component {
	for i, m := range mentions {
		if before, after, found := cutPhrase(sentence, m.phrase); found {
			rest := mentions[i+1:]
			return templ.Join(withLinks(before, rest), m.link, withLinks(after, rest))
		}
	}
	return text(sentence)
}

// cutPhrase is strings.Cut for a phrase that is no part of a longer word.
func cutPhrase(sentence, phrase string) (before, after string, found bool) {
	for from := 0; phrase != ""; {
		i := strings.Index(sentence[from:], phrase)
		if i < 0 {
			break
		}
		before, after = sentence[:from+i], sentence[from+i+len(phrase):]
		if (before == "" || strings.HasSuffix(before, " ")) && (after == "" || strings.ContainsAny(after[:1], " .,;:")) {
			return before, after, true
		}
		from += i + len(phrase)
	}
	return sentence, "", false
}

// modelMentions has the model if the swarm has it and the page is about something else.
func (p *Page) modelMentions(prefix string, about topic) []mention {
	if prefix == about.model || p.model(prefix) == nil {
		return nil
	}
	return []mention{{p.modelName(prefix), p.modelLink(prefix)}}
}

// findingSentence puts the link to a finding's peer in front if the summary does not name it.
func (p *Page) findingSentence(f finding.Finding, about topic) templ.Component {
	sentence, mentions := prose(f.Summary()), p.modelMentions(f.Model, about)
	if f.PeerID == "" || f.PeerID == about.peerID {
		return withLinks(sentence, mentions)
	}
	if _, _, named := cutPhrase(sentence, shortID(f.PeerID)); !named {
		sentence = shortID(f.PeerID) + " " + sentence
	}
	return withLinks(sentence, append([]mention{{shortID(f.PeerID), p.peerLink(f.PeerID)}}, mentions...))
}

// eventSentence links a server by the name that it had at the time.
func (p *Page) eventSentence(e event.Told, about topic) templ.Component {
	sentence, mentions := prose(e.Summary), p.modelMentions(e.Model, about)
	if e.PeerID() == "" || e.PeerID() == about.peerID || p.Report == nil {
		return withLinks(sentence, mentions)
	}
	phrase := shortID(e.PeerID())
	if before, _, named := strings.Cut(sentence, "” ("+phrase+")"); named {
		phrase = before[max(0, strings.LastIndex(before, "“")):] + "” (" + phrase + ")"
	}
	return withLinks(sentence, append([]mention{{phrase, anchor(p.peerURL(e.PeerID()), phrase)}}, mentions...))
}

var flagText = regexp.MustCompile(`--[a-z][\w-]*(?: (?:\d+(?::\d+)?\b|[A-Z][A-Z_:]+\b))?`)

// advice sets the command-line flags in a text as code.
func advice(sentences string) templ.Component {
	sentences = prose(sentences)
	var parts []templ.Component
	done := 0
	for _, at := range flagText.FindAllStringIndex(sentences, -1) {
		parts, done = append(parts, text(sentences[done:at[0]]), flag(sentences[at[0]:at[1]])), at[1]
	}
	return templ.Join(append(parts, text(sentences[done:]))...)
}
