FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=unknown
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /pawl ./cmd/pawl

# This base has the public roots, which Bundles with useDefaultCAs copy, and no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /pawl /usr/local/bin/pawl
# Kubernetes can check runAsNonRoot only against a number.
USER 65532:65532
ENTRYPOINT ["pawl"]
CMD ["run"]
