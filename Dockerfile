FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
# timetzdata: --timezone needs the zone database, which the final image lacks.
RUN CGO_ENABLED=0 go build -trimpath -tags timetzdata \
    -ldflags "-s -w -X main.version=${VERSION}" -o /out/voucherd ./cmd/voucherd

# Alpine rather than scratch, for wget in the health check and the CA bundle.
FROM alpine:3.22.1
RUN adduser -D -u 10001 voucherd
COPY --from=build /out/voucherd /usr/local/bin/voucherd
USER 10001:10001
WORKDIR /home/voucherd
ENV VOUCHERD_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=6s --start-period=35s \
    CMD ["wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["voucherd"]
CMD ["serve"]
