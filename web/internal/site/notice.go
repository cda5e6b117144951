package site

import (
	"errors"
	"fmt"
	"net/url"
	"unicode/utf8"

	"github.com/swarmvitals/swarmvitals/internal/setting"
)

// maxNotice is in characters. A notice stands on every page, also on a phone.
const maxNotice = 1000

func (o Options) checkNotice() error {
	link, err := url.Parse(o.NoticeURL)
	switch {
	case utf8.RuneCountInString(o.Notice) > maxNotice:
		return setting.At(fmt.Errorf("--notice is over the limit of %d characters; put the rest on a page, and give that as --notice-url", maxNotice), "notice")
	case o.NoticeURL == "":
		return nil
	case err != nil || link.Scheme != "http" && link.Scheme != "https" || link.Host == "" || link.User != nil:
		return setting.At(errors.New("--notice-url must be a whole address that starts with https:// or http://, with no password"), "notice_url")
	}
	return nil
}
