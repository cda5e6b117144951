package signin

import (
	"net/url"
	"regexp"
	"strings"
)

// Path is that of the sign-in page, below a site's base path.
const Path = "/sign-in"

// Link returns the link that signs a browser in to the site at an address. If a proxy is on the way, the token goes into
// the fragment, which a browser does not send, since proxies log queries. The page's script then posts it.
func Link(address, token string, proxied bool) string {
	separator := "?"
	if proxied {
		separator = "#"
	}
	return strings.TrimRight(address, "/") + Path + separator + "token=" + url.QueryEscape(token)
}

var pastedLink = regexp.MustCompile(Path + `[?#]token=(\S+)$`)

// TokenIn returns the token that was pasted, alone or as a Link.
func TokenIn(pasted string) string {
	pasted = strings.Trim(pasted, "\uFEFF\u200B \t\r\n")
	if match := pastedLink.FindStringSubmatch(pasted); match != nil {
		pasted, _ = url.QueryUnescape(match[1]) // a damaged link has no token
	}
	return pasted
}
