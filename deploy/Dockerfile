# The image holds one static binary and the CA certificates. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t fsmount .
#
# To use a binary that is already built, put fsmount and ca-certificates.crt in a
# folder, and add --build-context files=FOLDER.

FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /fsmount ./cmd/fsmount

FROM scratch AS files
COPY --from=build /fsmount /etc/ssl/certs/ca-certificates.crt /

FROM scratch
COPY --from=files /fsmount /usr/bin/fsmount
COPY --from=files /ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# The default database would vanish with the container.
ENV PATH=/usr/bin FSMOUNT_REQUIRE_DB=1 FSMOUNT_STATE_DIR=/var/lib/fsmount
ENTRYPOINT ["/usr/bin/fsmount"]
CMD ["--help"]
