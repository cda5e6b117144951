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

// sentence shows text that can name the swarm's peers.
func (p *Page) sentence(sentences string) templ.Component {
	return p.withLinks(prose(sentences), topic{}, nil)
}

// withLinks shows a sentence with each mention linked where it first stands by itself, and so each other peer that is known.
func (p *Page) withLinks(sentence string, about topic, mentions []mention) templ.Component {
	for i, m := range mentions {
		if before, after, found := cutPhrase(sentence, m.phrase); found {
			rest := mentions[i+1:]
			return templ.Join(p.withLinks(before, about, rest), m.link, p.withLinks(after, about, rest))
		}
	}
	return replaceAll(sentence, namedPeer, wholeWords, func(phrase string) templ.Component {
		id := p.peerEndingIn(namedPeer.FindStringSubmatch(phrase))
		switch {
		case id == "" || id == about.peerID:
			return wholeWords(phrase)
		case phrase == shortID(id):
			return p.peerLink(id)
		}
		return anchor(p.peerURL(id), phrase)
	})
}

// namedPeer matches a short ID, and any name that stands before it.
var namedPeer = regexp.MustCompile(`“[^“”]*” \(…(\w{6})\)|…(\w{6})\b`)

// peerEndingIn returns the ID of the one peer that a match of namedPeer fits, or nothing.
func (p *Page) peerEndingIn(match []string) (id string) {
	if p.Report == nil {
		return ""
	}
	end := match[1] + match[2]
	for i := range p.Report.Peers {
		switch other := p.Report.Peers[i].ID; {
		case !strings.HasSuffix(other, end):
		case id != "":
			return ""
		default:
			id = other
		}
	}
	return id
}

// breakable matches a word in which a browser would start a new line, such as a model's name or a range of blocks.
var breakable = regexp.MustCompile(`\S+[-–…/]\S+`)

func wholeWords(sentence string) templ.Component { return replaceAll(sentence, breakable, text, word) }

// replaceAll shows the matches of a pattern in one way, and the text between them in another.
func replaceAll(s string, pattern *regexp.Regexp, between, match func(string) templ.Component) templ.Component {
	var parts []templ.Component
	done := 0
	for _, at := range pattern.FindAllStringIndex(s, -1) {
		parts = append(parts, between(s[done:at[0]]), match(s[at[0]:at[1]]))
		done = at[1]
	}
	return templ.Join(append(parts, between(s[done:]))...)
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

// findingSentence links a finding's peer, and adds it if the summary does not name it.
func (p *Page) findingSentence(f finding.Finding, about topic) templ.Component {
	sentence, mentions := prose(f.Summary()), p.modelMentions(f.Model, about)
	if f.PeerID == "" || f.PeerID == about.peerID {
		return p.withLinks(sentence, about, mentions)
	}
	id := shortID(f.PeerID)
	_, _, named := cutPhrase(sentence, id)
	switch {
	case named:
	case f.Code == finding.BlocksMissing:
		sentence += " The last server there was " + id + "."
	default:
		sentence = id + " " + sentence
	}
	return p.withLinks(sentence, about, append([]mention{{id, p.peerLink(f.PeerID)}}, mentions...))
}

// eventSentence links a server by the name that it had at the time.
func (p *Page) eventSentence(e event.Told, about topic) templ.Component {
	sentence, mentions := prose(e.Summary), p.modelMentions(e.Model, about)
	if e.PeerID() == "" || e.PeerID() == about.peerID || p.Report == nil {
		return p.withLinks(sentence, about, mentions)
	}
	phrase := shortID(e.PeerID())
	if before, _, named := strings.Cut(sentence, "” ("+phrase+")"); named {
		phrase = before[max(0, strings.LastIndex(before, "“")):] + "” (" + phrase + ")"
	}
	return p.withLinks(sentence, about, append([]mention{{phrase, anchor(p.peerURL(e.PeerID()), phrase)}}, mentions...))
}

var commandOrFlag = regexp.MustCompile(`swarmvitals (?:plan|doctor|login|backup|what-if|preflight)\b|--[a-z][\w-]*(?: (?:\d+(?::\d+)?\b|[A-Z][A-Z_:]+\b))?`)

// advice sets the commands and flags in a text as code.
func (p *Page) advice(sentences string) templ.Component {
	linked := func(part string) templ.Component { return p.withLinks(part, topic{}, nil) }
	return replaceAll(prose(sentences), commandOrFlag, linked, flag)
}
