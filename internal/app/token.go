package app

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"slices"

	"github.com/swarmvitals/swarmvitals/internal/config"
	"github.com/swarmvitals/swarmvitals/internal/local"
	"github.com/swarmvitals/swarmvitals/web"
)

// giveTokens gives the monitor's own token to the settings that have none, and returns it.
func (a *App) giveTokens(settings *config.Settings) (made string, err error) {
	for _, each := range slices.Concat([]*config.Settings{settings}, settings.Swarms) {
		if each.Token != "" {
			continue
		}
		if made == "" {
			if made, err = a.ownToken(settings.Each()[0]); err != nil {
				return "", Failure{fmt.Errorf("cannot use the data folder; choose another with --data-dir: %w", err)}
			}
		}
		each.Token = made
	}
	return made, nil
}

// ownToken is kept in the data folder. The demo and a replay have none, so theirs lasts as long as the process.
func (a *App) ownToken(settings *config.Settings) (string, error) {
	if settings.Replay != "" || a.options.demo != nil {
		a.passingToken = cmp.Or(a.passingToken, rand.Text())
		return a.passingToken, nil
	}
	folder, err := settings.Folder()
	if err != nil {
		return "", err
	}
	return local.KeepToken(folder)
}

// announce tells the commands of this machine where each swarm is served.
func (a *App) announce(madeToken string) {
	for _, s := range a.swarms {
		if s.record == nil {
			continue
		}
		settings := s.parts.Load().settings
		err := s.record.Write(local.Monitor{
			Swarm: settings.Swarm, Name: settings.Name, MadeToken: settings.Token == madeToken,
			Address: local.Dialable(a.Addr().(*net.TCPAddr).AddrPort()), PublicURL: a.front.Load().PublicURL(),
		})
		if err != nil {
			s.log.Warn("commands on this machine will not find the monitor or its token", "error", err)
		}
	}
}

// offerSignIn says how the operator signs in. The link never goes to the log.
func (a *App) offerSignIn() {
	front := a.front.Load()
	switch {
	case a.options.ShowSignIn != nil:
		address := "http://" + local.Dialable(a.Addr().(*net.TCPAddr).AddrPort()).String() + front.BasePath()
		a.options.ShowSignIn(web.SignInLink(cmp.Or(front.PublicURL(), address), a.settings.Token, front.PublicURL() != ""))
	case a.passingToken != "":
		a.options.Log.Info("to sign in as the operator, start this on a terminal or give it a --token")
	default:
		a.options.Log.Info("to sign in as the operator, run 'swarmvitals login' on this machine")
	}
}
