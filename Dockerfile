FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION COMMIT
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build && mkdir -p /state/swarmvitals

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /state /var/lib
COPY --from=build --chown=65532:65532 /state/swarmvitals /tmp
COPY --from=build /src/bin/swarmvitals /usr/bin/swarmvitals
USER 65532:65532
ENV XDG_STATE_HOME=/var/lib SWARMVITALS_LISTEN=:5000
VOLUME /var/lib/swarmvitals
EXPOSE 5000
ENTRYPOINT ["/usr/bin/swarmvitals"]
CMD ["serve"]
