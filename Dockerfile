# `make image` builds the same image without Docker.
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
# The base's home and working folder are closed to any other user, such as one that OpenShift assigns.
ENV PATH=/usr/local/bin HOME=/tmp
WORKDIR /
# Kubernetes can check runAsNonRoot only against a number.
USER 65532:65532
ENTRYPOINT ["pawl"]
CMD ["run"]
