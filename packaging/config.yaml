# Settings of the swarmvitals service. docs/reference/settings.md lists them all.
# To use a setting, remove the # before it. ${NAME} is replaced by that environment variable; the Debian
# package keeps those in secrets.env, beside this file. After a change: systemctl reload swarmvitals
# To watch several swarms, see docs/deployment.md.

# The bootstrap peers, as the swarm's servers have them in --initial_peers.
#initial_peers:
#  - /dns/bootstrap.example.org/tcp/31337/p2p/12D3KooWDpJ7As7BWAwRMfu1VU2WCqNjvq387JEYKDBj4kx6nXTN

# The models that decide the headline and the default alerts. Without any, all that the swarm lists do.
#models:
#  - prefix: Llama-2-70b-hf
#    blocks: 80
#    repository: meta-llama/Llama-2-70b-hf

# Only this machine can reach the default address. Put a reverse proxy in front, or listen on ":5000".
#listen: 127.0.0.1:5000
#public_url: https://health.example.org
#title: Example swarm

# A line at the top of every page, with a link.
#notice: The swarm moves to new bootstrap peers on Friday.
#notice_url: https://example.org/news

# Only the operator sees volunteers' addresses: sudo swarmvitals login prints the sign-in link. This shows them to everyone.
#hide_addresses: false

#update_period: 60s

# History is kept in SQLite, in the data folder, unless a PostgreSQL server is named.
#history: postgres://swarmvitals:${POSTGRES_PASSWORD}@db.example.org/swarmvitals
#retention: 90d

# One receiver is enough. docs/alerts.md has the other services, and the rules.
#alerts:
#  receivers:
#    - url: https://discord.com/api/webhooks/123456789/${DISCORD_TOKEN}

# Whole-model servers to watch beside the swarm: see docs/fleet.md.
#backends:
#  - name: gpu-1
#    url: http://gpu-1.example.org:8000
