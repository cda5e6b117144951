#!/usr/bin/env bash
# Fills dist/ with an archive for each OS/ARCH argument, a Debian package for each Linux one, and their checksums.
# make dist runs it, and sets VERSION, LDFLAGS and TRIMPATH. It needs GNU tar, coreutils and dpkg-deb.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

# The same commit gives the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# Without a tag, the time makes a later commit an upgrade.
version=${VERSION:-0.0.0+$(date -u -d "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S)}
version=${version#v}
# To dpkg, 1.2.0~rc1 comes before 1.2.0, and 1.2.0+3.gabcdef (three commits on) after it.
debian_version=$(sed -E 's/-([0-9]+)-g/+\1.g/; s/-dirty$/+dirty/; s/-/~/g' <<<"$version")

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist "$stage/completions"
for shell in bash zsh fish; do
	bin/swarmvitals completion $shell >"$stage/completions/swarmvitals.$shell"
done

# package FOLDER ARCH makes a Debian package from an archive's folder.
package() {
	local root=$stage/debian-$2
	install -Dm755 "$1/swarmvitals" "$root/usr/bin/swarmvitals"
	install -Dm644 packaging/swarmvitals.service "$root/lib/systemd/system/swarmvitals.service"
	install -Dm644 packaging/config.yaml "$root/etc/swarmvitals/config.yaml"
	install -Dm600 packaging/debian/secrets.env "$root/etc/swarmvitals/secrets.env"
	install -Dm644 "$1/completions/swarmvitals.bash" "$root/usr/share/bash-completion/completions/swarmvitals"
	install -Dm644 "$1/completions/swarmvitals.zsh" "$root/usr/share/zsh/vendor-completions/_swarmvitals"
	install -Dm644 "$1/completions/swarmvitals.fish" "$root/usr/share/fish/vendor_completions.d/swarmvitals.fish"
	install -d "$root/usr/share/doc/swarmvitals"
	cp -r "$1"/{README.md,CHANGELOG.md,docs,packaging} "$root/usr/share/doc/swarmvitals"

	install -Dm755 -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
	printf '/etc/swarmvitals/%s\n' config.yaml secrets.env >"$root/DEBIAN/conffiles"
	cat >"$root/DEBIAN/control" <<-END
		Package: swarmvitals
		Version: $debian_version
		Architecture: $2
		Maintainer: ${MAINTAINER:-Local build <root@localhost>}
		Installed-Size: $(du -sk --apparent-size "$root" | cut -f1)
		Recommends: ca-certificates
		Section: net
		Priority: optional
		Description: monitor for Petals-style swarms
		 Tells whether a swarm can serve its models, and if not, why and what to do.
	END
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/swarmvitals_${debian_version}_$2.deb" >/dev/null
}

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=swarmvitals_${version}_${os}_$arch
	echo "building $name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build ${TRIMPATH:+-trimpath} -ldflags "$LDFLAGS" -o "$stage/$name/swarmvitals" ./cmd/swarmvitals
	cp -r --parents README.md CHANGELOG.md docs packaging/{config.yaml,swarmvitals.service,prometheus/rules.yml,grafana/swarmvitals.json} "$stage/$name"
	cp -r "$stage/completions" "$stage/$name"
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" -czf "dist/$name.tar.gz" "$name"
	if [[ $os == linux ]]; then
		package "$stage/$name" "$arch"
	fi
done

(cd dist && sha256sum swarmvitals_* | tee SHA256SUMS)
