FROM --platform=$BUILDPLATFORM golang:1.27-alpine AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /tutti ./cmd/tutti

# Tools are commands, so the image keeps a shell. Add what yours need in an image of your own.
FROM alpine:3.22
RUN adduser -D -u 65532 -h /state tutti && mkdir /team && chown tutti /team
COPY --from=build /tutti /usr/local/bin/tutti
USER 65532:65532
ENV TUTTI_STATE_DIR=/state/tutti
WORKDIR /team
EXPOSE 18800
ENTRYPOINT ["tutti"]
CMD ["serve"]
