package alert

import (
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/googlechat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/lark"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/matrix"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/rocketchat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/signal"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/wecom"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/zulip"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/bark"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ifttt"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/join"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/mqtt"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/pushbullet"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/pushover"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/signalgrid"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/sms/twilio"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/specialized/notifiarr"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// shoutrrrServices stands in for shoutrrr's router, which would link the services that run text templates too.
var shoutrrrServices = map[string]func() types.Service{
	"bark":       func() types.Service { return new(bark.Service) },
	"discord":    func() types.Service { return new(discord.Service) },
	"googlechat": func() types.Service { return new(googlechat.Service) },
	"gotify":     func() types.Service { return new(gotify.Service) },
	"hangouts":   func() types.Service { return new(googlechat.Service) },
	"ifttt":      func() types.Service { return new(ifttt.Service) },
	"join":       func() types.Service { return new(join.Service) },
	"lark":       func() types.Service { return new(lark.Service) },
	"matrix":     func() types.Service { return new(matrix.Service) },
	"mattermost": func() types.Service { return new(mattermost.Service) },
	"mqtt":       func() types.Service { return new(mqtt.Service) },
	"mqtts":      func() types.Service { return new(mqtt.Service) },
	"notifiarr":  func() types.Service { return new(notifiarr.Service) },
	"ntfy":       func() types.Service { return new(ntfy.Service) },
	"pushbullet": func() types.Service { return new(pushbullet.Service) },
	"pushover":   func() types.Service { return new(pushover.Service) },
	"rocketchat": func() types.Service { return new(rocketchat.Service) },
	"signal":     func() types.Service { return new(signal.Service) },
	"signalgrid": func() types.Service { return new(signalgrid.Service) },
	"slack":      func() types.Service { return new(slack.Service) },
	"teams":      func() types.Service { return new(teams.Service) },
	"telegram":   func() types.Service { return new(telegram.Service) },
	"twilio":     func() types.Service { return new(twilio.Service) },
	"wecom":      func() types.Service { return new(wecom.Service) },
	"zulip":      func() types.Service { return new(zulip.Service) },
}
