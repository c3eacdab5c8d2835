// Package certs makes throw-away certificates for tests.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Pair is a certificate and its key, in PEM.
type Pair struct{ Cert, Key []byte }

// SelfSigned makes a certificate, valid for a day from notBefore, that is its own CA
// and serves for both ends of a connection.
func SelfSigned(notBefore time.Time, ips ...net.IP) (Pair, error) {
	return create(pkix.Name{Organization: []string{"nodegate test"}}, notBefore, ips, nil)
}

// Issue makes a certificate for both ends of a connection, signed by ca.
func Issue(ca tls.Certificate, subject pkix.Name, ips ...net.IP) (Pair, error) {
	return IssueAt(ca, subject, time.Now().Add(-time.Minute), ips...)
}

// IssueAt is Issue for a certificate that is valid for a day from notBefore.
func IssueAt(ca tls.Certificate, subject pkix.Name, notBefore time.Time, ips ...net.IP) (Pair, error) {
	return create(subject, notBefore, ips, &ca)
}

func create(subject pkix.Name, notBefore time.Time, ips []net.IP, ca *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	template := &x509.Certificate{
		Subject: subject, NotBefore: notBefore, NotAfter: notBefore.Add(24 * time.Hour),
		IPAddresses: ips, DNSNames: []string{"localhost"},
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ca == nil {
		template.IsCA, template.KeyUsage = true, template.KeyUsage|x509.KeyUsageCertSign
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, &key.PublicKey, ca.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, err
}
