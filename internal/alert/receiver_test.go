package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/internal/subject"
	"github.com/swarmvitals/swarmvitals/internal/swarm"
	"github.com/swarmvitals/swarmvitals/internal/testing/healthtest"
	"github.com/swarmvitals/swarmvitals/internal/testing/testenv"
)

const (
	secret      = "hunter2hunter2hunter2hunter2"
	teamsHost   = "default0123.45.environment.api.powerplatform.com:443"
	teamsPath   = "/powerautomate/automations/direct/workflows/0123abcd/triggers/manual/paths/invoke"
	hostileName = "@everyone <!channel> <@1> [a](https://b.test) *c* _d_ &lt;\r\nBcc: e\u202e"
)

// services are the HTTP receivers, with the reply that each gives on success.
var services = []struct{ name, url, host, path, reply string }{
	{"webhook", "https://me:" + secret + "@hook.test/" + secret + "?key=" + secret, "hook.test", "/" + secret, ""},
	{"discord", "discord://" + secret + "@123456", "discord.com", "/api/webhooks/123456/" + secret, "{}"},
	{"discord", "https://discord.com/api/webhooks/123456/" + secret, "discord.com", "/api/webhooks/123456/" + secret, "{}"},
	{"discord", "https://ptb.discord.com/api/v10/webhooks/123456/" + secret + "?wait=true", "discord.com", "/api/webhooks/123456/" + secret, "{}"},
	{"discord", "https://canary.discordapp.com/api/webhooks/123456/" + secret + "/", "discord.com", "/api/webhooks/123456/" + secret, "{}"},
	{"gotify", "gotify://gotify.test/AbCdEfGhIjKlMnO", "gotify.test", "/message", `{"id": 1}`},
	{"gotify", "gotify://gotify.test/gtfya." + secret + secret[:15], "gotify.test", "/message", `{"id": 1}`},
	{"teams", "teams+https://" + teamsHost + teamsPath + "?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sig=" + secret, teamsHost, teamsPath, ""},
	{"slack", "slack://hook:T00000000-B00000000-" + secret + "@webhook", "hooks.slack.com", "/services/T00000000/B00000000/" + secret, "ok"},
	{"slack", "https://hooks.slack.com/services/T00000000/B00000000/" + secret, "hooks.slack.com", "/services/T00000000/B00000000/" + secret, "ok"},
	{"slack", "slack://xoxb:000000000-000000000-" + secret + "@C0000", "slack.com", "/api/chat.postMessage", `{"ok": true}`},
	{"telegram", "telegram://12345:" + secret + "@telegram?chats=-100:7", "api.telegram.org", "/bot12345:" + secret + "/sendMessage", `{"ok": true}`},
	{"ntfy", "ntfy://:" + secret + "@ntfy.test/" + secret, "ntfy.test", "/" + secret, "{}"},
	{"generic", "generic+https://other.test/" + secret, "other.test", "/" + secret, ""},
}

func mustReceiver(t *testing.T, url string) *receiver {
	t.Helper()
	r, err := newReceiver(Receiver{URL: url}, "")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// send delivers to the receiver's first recipient.
func (r *receiver) send(ctx context.Context, messages []message) ([]message, error) {
	return r.deliver(ctx, r.recipients[0], messages)
}

func hostileAlert() []message {
	s := newState()
	report := healthtest.Report(time.Now(), healthtest.Model{Prefix: hostileName, Blocks: 2})
	report.Models[0].ShortName = hostileName
	s.decide(roundOf(time.Now(), swarm.Lists(report, time.Minute).Conditions(subject.Query{}).List, 0))
	return s.Outbox["ops"]
}

func expectInert(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(text, "everyone") || !strings.Contains(text, "is broken") {
		t.Errorf("the alert is missing from %q", text)
	}
	for _, markup := range []string{"@", "<", "](", "://", "*c*", "_d_", "\nBcc", "\u202e"} {
		if strings.Contains(text, markup) {
			t.Errorf("%q is left in %q", markup, text)
		}
	}
}

func TestNamesStayTextOnEveryService(t *testing.T) {
	for _, service := range services {
		t.Run(service.name, func(t *testing.T) {
			var request *http.Request
			var body []byte
			mockHost(t, service.host, func(w http.ResponseWriter, r *http.Request) {
				request = r
				body, _ = io.ReadAll(r.Body)
				fmt.Fprint(w, service.reply)
			})
			r := mustReceiver(t, service.url)
			if sent, err := r.send(t.Context(), hostileAlert()); err != nil || len(sent) != 1 || r.name != service.name {
				t.Fatalf("%s sent %d: %v", r.name, len(sent), err)
			}
			if request.Method != http.MethodPost || request.URL.Path != service.path {
				t.Errorf("request = %s %s", request.Method, request.URL)
			}
			var fields map[string]any
			_ = json.Unmarshal(body, &fields) // two services take plain text
			switch service.name {
			case "webhook":
				expectInert(t, fmt.Sprint(fields["title"], fields["summary"]))
				if fields["model"] != hostileName {
					t.Errorf("model = %q, want it exact", fields["model"])
				}
			case "discord":
				expectInert(t, fmt.Sprint(fields["content"]))
				if !bytes.Contains(body, []byte(`"allowed_mentions":{"parse":[]}`)) {
					t.Errorf("mentions are allowed: %s", body)
				}
			case "slack":
				expectInert(t, fmt.Sprint(fields["text"], fields["attachments"]))
				if !strings.Contains(fmt.Sprint(fields["text"]), "&amp;lt;") {
					t.Errorf("an entity is left in %q", fields["text"])
				}
			case "telegram":
				expectInert(t, fmt.Sprint(fields["text"]))
				if fields["parse_mode"] != nil || fields["chat_id"] != "-100" || fields["message_thread_id"] != 7.0 {
					t.Errorf("body = %s", body)
				}
			case "teams":
				expectInert(t, strings.Join(regexp.MustCompile(`"text":"(?:[^"\\]|\\.)*"`).FindAllString(string(body), -1), " "))
				if !bytes.Contains(body, []byte("application/vnd.microsoft.card.adaptive")) || request.URL.Query().Get("sig") != secret {
					t.Errorf("%s got %s", request.URL, body)
				}
			case "ntfy":
				title, _ := new(mime.WordDecoder).DecodeHeader(request.Header.Get("Title"))
				expectInert(t, title+string(body))
			default:
				expectInert(t, string(body))
			}
		})
	}
}

func TestEveryFailureIsOneAndQuotesNoSecret(t *testing.T) {
	failures := map[string]http.HandlerFunc{
		"unreachable": nil,
		"proxy error": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "<h1>Bad gateway</h1>", http.StatusBadGateway)
		},
		"echo": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusForbidden)
			echo := r.URL.String() + " " + r.Header.Get("Authorization")
			fmt.Fprintf(w, `{"error": %q, "description": %q}`, echo, echo)
		},
	}
	for _, service := range services {
		for name, handler := range failures {
			t.Run(service.name+" "+name, func(t *testing.T) {
				if handler != nil {
					mockHost(t, service.host, handler)
				}
				_, err := mustReceiver(t, service.url).send(t.Context(), hostileAlert())
				if err == nil || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "bnRlcjJodW50") {
					t.Errorf("error = %v", err)
				}
			})
		}
	}
}

func TestRedirectIsNoDelivery(t *testing.T) {
	mockHost(t, "hook.test", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	})
	if _, err := mustReceiver(t, "https://hook.test").send(t.Context(), hostileAlert()); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("error = %v", err)
	}
}

func TestCallsThatCannotBeCancelledAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		answer := make(chan struct{})
		mockHost(t, "slack.com", func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			<-answer
			fmt.Fprint(w, `{"ok": true}`)
		})
		r := mustReceiver(t, "slack://xoxb:000000000-000000000-"+secret+"@C0000")
		for range 3 * maxHung {
			if _, err := r.send(t.Context(), hostileAlert()); err == nil {
				t.Fatal("no error")
			}
		}
		if calls.Load() != maxHung {
			t.Errorf("%d calls hang", calls.Load())
		}
		close(answer)
		synctest.Wait()
		if _, err := r.send(t.Context(), hostileAlert()); err != nil {
			t.Error(err)
		}
	})
}

// mailServer takes messages on loopback, for any mailbox but those that start with "nobody".
func mailServer(t *testing.T) (addr string, received <-chan []byte) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	messages := make(chan []byte, 16)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveMail(textproto.NewConn(conn), messages)
		}
	}()
	return listener.Addr().String(), messages
}

func serveMail(session *textproto.Conn, messages chan<- []byte) {
	defer session.Close()
	for reply := "220 ready"; session.PrintfLine("%s", reply) == nil; {
		command, err := session.ReadLine()
		switch reply = "250 ok"; {
		case err != nil:
			return
		case strings.HasPrefix(command, "RCPT TO:<nobody"):
			reply = "550 no such mailbox"
		case command == "QUIT":
			reply = "221 bye"
		case command == "DATA":
			_ = session.PrintfLine("354 go on")
			data, _ := session.ReadDotBytes()
			messages <- data
		}
	}
}

func TestRefusedMailboxCostsTheOthersNothing(t *testing.T) {
	addr, received := mailServer(t)
	e := leading(t, `
receivers: [{url: "smtp://`+addr+`/?from=monitor@example.org&to=ann@example.org,nobody@example.org,bo+ops@example.org"}]
rules: [{when: model_broken, for: 0s}]`, &memoryStore{})
	e.Observe(broken())
	testenv.WaitFor(t, "an empty queue", func() bool {
		r := e.Overview().Receivers
		return len(r) == 1 && len(r[0].Refused) > 0 && r[0].Queued == 0
	})
	e.stop()
	var to []string
	for len(received) > 0 {
		m, err := mail.ReadMessage(bytes.NewReader(<-received))
		if err != nil {
			t.Fatal(err)
		}
		to = append(to, m.Header.Get("To"))
	}
	slices.Sort(to)
	refused := e.Overview().Receivers[0].Refused
	if !slices.Equal(to, []string{"ann@example.org", "bo+ops@example.org"}) || len(refused) != 1 || refused[0].Reason != "the mail server replied 550, for recipient 2" {
		t.Errorf("mail went to %q, and %+v was set aside", to, refused)
	}
}

func TestMail(t *testing.T) {
	addr, received := mailServer(t)
	r := mustReceiver(t, "smtp://"+addr+"/?from=monitor@example.org&to=ops@example.org")
	if _, err := r.send(t.Context(), hostileAlert()); err != nil {
		t.Fatal(err)
	}
	m, err := mail.ReadMessage(bytes.NewReader(<-received))
	if err != nil {
		t.Fatal(err)
	}
	subject, _ := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	body, _ := io.ReadAll(quotedprintable.NewReader(m.Body))
	expectInert(t, subject+string(body))
	if m.Header.Get("Bcc") != "" || !strings.Contains(string(body), "blocks 0–1") {
		t.Errorf("header %v, body %s", m.Header, body)
	}
}

func TestManyAlertsShareChatMessagesThatFit(t *testing.T) {
	longest := message{
		ID: "0123456789abcdef", PeerID: healthtest.PeerID("long"), Status: resolved, Swarm: strings.Repeat("s", 500), URL: strings.Repeat("u", maxLink),
		Title: strings.Repeat("t", maxTitle), Summary: strings.Repeat("s", maxSummary),
	}
	queue := []message{longest}
	for i := range 30 {
		queue = append(queue, message{Status: firing, Title: fmt.Sprintf("Backend %d is offline.", i)})
	}
	var all []string
	for len(queue) > 0 {
		title, body, n := compose(queue)
		if size := len(title + "\n" + body); size > maxChat {
			t.Errorf("a message has %d bytes", size)
		}
		all, queue = append(all, title+body), queue[n:]
	}
	if count := strings.Count(strings.Join(all, ""), "is offline"); count != 30 || len(all) > 4 {
		t.Errorf("%d alerts went in %d messages", count, len(all))
	}
}

func TestLinks(t *testing.T) {
	const dashboard = "https://health.example.org/swarm"
	for want, m := range map[string]message{
		"/":                         {Page: pageOf(subject.Swarm, subject.Monitor())},
		"/models/lab%2Fa%20b%40all": {Page: pageOf(subject.Swarm, subject.Model("lab/a b@all"))},
		"/peers/Qm":                 {Page: pageOf(subject.Swarm, subject.Peer("Qm"))},
		"/fleet/backends/ab-12":     {Page: pageOf(subject.Fleet, subject.Backend("ab-12"))},
		"/fleet":                    {Page: pageOf(subject.Fleet, subject.Subject{})},
	} {
		if got := m.link(dashboard); got != dashboard+want {
			t.Errorf("link = %s, want %s", got, want)
		}
	}
}

func TestSendTrial(t *testing.T) {
	var token string
	mockHost(t, "up.test", func(_ http.ResponseWriter, r *http.Request) { token = r.Header.Get("Authorization") })
	config := parseConfig(t, `receivers:
- {name: up, url: "https://up.test", headers: {authorization: Bearer abc}}
- {name: down, url: "https://down.test/`+secret+`"}`)
	var out strings.Builder
	err := SendTrial(t.Context(), config, "lab", nil, &out)
	if got := out.String(); !errors.Is(err, ErrUndelivered) || token != "Bearer abc" ||
		!strings.Contains(got, "up: delivered\n") || !strings.Contains(got, "down: failed: dial ***: connection refused\n") {
		t.Errorf("error %v, token %q, output:\n%s", err, token, got)
	}
	if err := SendTrial(t.Context(), config, "lab", []string{"up"}, io.Discard); err != nil {
		t.Error(err)
	}
	for _, config := range []Config{config, {}} {
		if err := SendTrial(t.Context(), config, "lab", []string{"upp"}, io.Discard); err == nil || errors.Is(err, ErrUndelivered) {
			t.Errorf("error = %v, want one of usage", err)
		}
	}
}

func FuzzPlain(f *testing.F) {
	for _, seed := range []string{hostileName, strings.Repeat("@", 300), ":\u200b//", "\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := plain(text, maxTitle)
		if len(got) > maxTitle || !utf8.ValidString(got) || strings.ContainsAny(got, "@<>[]*`") ||
			strings.Contains(got, "://") || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("plain(%q) = %q", text, got)
		}
	})
}
