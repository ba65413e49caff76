package redisconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
)

// takeTLS removes ca_file, cert_file and key_file from the URL, and returns a function that
// puts them into a TLS config.
func takeTLS(address *url.URL) (func(config *tls.Config, oneHost bool) *tls.Config, error) {
	query := address.Query()
	caFile, certFile, keyFile := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	if caFile+certFile+keyFile != "" && address.Scheme != "rediss" {
		return nil, errors.New("ca_file, cert_file and key_file need the scheme rediss")
	}
	for _, name := range []string{"ca_file", "cert_file", "key_file"} {
		query.Del(name)
	}
	address.RawQuery = query.Encode()

	var roots *x509.CertPool
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
		}
	}
	var certificates []tls.Certificate
	if certFile != "" || keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		certificates = append(certificates, certificate)
	}
	return func(config *tls.Config, oneHost bool) *tls.Config {
		if config != nil {
			config.RootCAs, config.Certificates = roots, certificates
			if !oneHost {
				config.ServerName = "" // Each node is then verified under its own name.
			}
		}
		return config
	}, nil
}
