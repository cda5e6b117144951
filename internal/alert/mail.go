package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	mailurl "github.com/nicholas-fedor/shoutrrr/pkg/services/email/smtp"
)

// mailer sends e-mail by itself, and shoutrrr only reads its URL: shoutrrr's has no Message-ID, and no deadline.
type mailer struct{ *mailurl.Config }

func mailRecipients(u *url.URL) ([]recipient, error) {
	m := mailer{&mailurl.Config{
		Port: 25, Auth: mailurl.AuthTypes.Unknown, Encryption: mailurl.EncMethods.Auto, UseStartTLS: true, ClientHost: "localhost",
	}}
	if err := m.SetURL(u); err != nil {
		return nil, err
	}
	m.FixEmailTags()
	return oneForEach(m.ToAddresses, func(mailbox string) sendFunc {
		return func(ctx context.Context, messages []message) (int, error) {
			content, n := m.compose(mailbox, messages)
			return n, m.send(ctx, mailbox, content)
		}
	}), nil
}

// compose gives a repeat of the same messages the same Message-ID, by which mail programs drop it.
func (m mailer) compose(mailbox string, messages []message) (content []byte, n int) {
	title, body, n := compose(messages)
	identity := []string{mailbox}
	for _, each := range messages[:n] {
		identity = append(identity, each.ID, string(each.Status), strconv.Itoa(each.Update), each.Time.String())
	}
	domain := m.FromAddress[strings.LastIndex(m.FromAddress, "@")+1:]
	var text bytes.Buffer
	for _, header := range [][2]string{
		{"From", (&mail.Address{Name: m.FromName, Address: m.FromAddress}).String()},
		{"To", mailbox},
		{"Subject", strings.ReplaceAll(mime.QEncoding.Encode("utf-8", title), "?= =?", "?=\r\n =?")},
		{"Date", time.Now().Format(time.RFC1123Z)},
		{"Message-ID", "<" + digestOf(fmt.Append(nil, identity)) + "@" + domain + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&text, "%s: %s\r\n", header[0], header[1])
	}
	text.WriteString("\r\n")
	encoder := quotedprintable.NewWriter(&text)
	fmt.Fprintln(encoder, body)
	encoder.Close()
	return text.Bytes(), n
}

func (m mailer) send(ctx context.Context, mailbox string, content []byte) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(m.Host, strconv.Itoa(int(m.Port))))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	client, err := m.greet(conn)
	if err == nil {
		err = client.Mail(m.FromAddress)
	}
	if err != nil {
		return errorOfMail(err, temporary)
	}
	if err := client.Rcpt(mailbox); err != nil {
		return errorOfMail(err, messageRefused)
	}
	data, err := client.Data()
	if err == nil {
		_, err = data.Write(content)
	}
	if err == nil {
		err = data.Close()
	}
	if err != nil {
		return errorOfMail(err, somethingRefused)
	}
	_ = client.Quit() // the server has taken the message
	return nil
}

// greet returns a session that is encrypted and signed in, as far as the URL asks for that.
func (m mailer) greet(conn net.Conn) (*smtp.Client, error) {
	secure := &tls.Config{ServerName: m.Host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: m.SkipTLSVerify} //nolint:gosec // only if the URL says so
	implicit := m.Encryption == mailurl.EncMethods.ImplicitTLS || m.Encryption == mailurl.EncMethods.Auto && m.Port == mailurl.ImplicitTLSPort
	if implicit {
		conn = tls.Client(conn, secure)
	}
	client, err := smtp.NewClient(conn, m.Host)
	if err != nil {
		return nil, err
	}
	if err := client.Hello(m.ownName()); err != nil {
		return nil, err
	}
	switch offered, _ := client.Extension("STARTTLS"); {
	case implicit || !m.UseStartTLS:
	case offered:
		err = client.StartTLS(secure)
	case m.RequireStartTLS:
		err = errors.New("the mail server does not offer STARTTLS")
	}
	if auth := m.auth(); err == nil && auth != nil {
		err = client.Auth(auth)
	}
	return client, err
}

func (m mailer) ownName() string {
	if m.ClientHost != "auto" {
		return m.ClientHost
	}
	if name, err := os.Hostname(); err == nil {
		return name
	}
	return "localhost"
}

func (m mailer) auth() smtp.Auth {
	switch kinds := mailurl.AuthTypes; {
	case m.Auth == kinds.None, m.Auth == kinds.Unknown && m.Username == "":
		return nil
	case m.Auth == kinds.CRAMMD5:
		return smtp.CRAMMD5Auth(m.Username, m.Password)
	case m.Auth == kinds.OAuth2:
		return mailurl.OAuth2Auth(m.Username, m.Password)
	case m.Auth == kinds.Login:
		return mailurl.LoginAuth(m.Username, m.Password, m.Host)
	default:
		return smtp.PlainAuth("", m.Username, m.Password, m.Host)
	}
}

// errorOfMail gives the replies from 550 to 554 (RFC 5321, 4.2.3) the meaning that they have at some step. Before the mailbox
// is named, they are about the settings. A 554 can also mean that the server relays nothing for this sender.
func errorOfMail(err error, fault deliveryFault) error {
	reply, ok := errors.AsType[*textproto.Error](err)
	if !ok || reply.Code < 550 || reply.Code > 554 {
		return err
	}
	if reply.Code == 554 && fault == messageRefused {
		fault = somethingRefused
	}
	return deliveryError{error: err, fault: fault, reason: fmt.Sprintf("the mail server replied %d", reply.Code)}
}
