package main

import (
	"crypto/tls"
	"log/slog"
	"net"
	"sync/atomic"
)

// serverTLS returns nil if it is given no files. It reads them again for each connection,
// so that they can be renewed in place. Names are those that the certificate is for.
func serverTLS(certFlag, certFile, keyFlag, keyFile string) (_ *tls.Config, names []string, _ error) {
	if certFile == "" && keyFile == "" {
		return nil, nil, nil
	} else if certFile == "" || keyFile == "" {
		return nil, nil, badInput("%s and %s go together; give both", certFlag, keyFlag)
	}
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, nil, badInput("cannot use %s %s with %s %s: %v; give a certificate and its key, each as PEM", certFlag, certFile, keyFlag, keyFile, err)
	}
	var last atomic.Pointer[tls.Certificate]
	last.Store(&first)
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil { // A renewal may have written only one of the two.
			last.Store(&renewed)
		}
		return last.Load(), nil
	}}, first.Leaf.DNSNames, nil
}

// warnOfPlainText tells of a listener that other machines can reach without TLS.
func warnOfPlainText(log *slog.Logger, what, address, flags string) {
	if at, err := net.ResolveTCPAddr("tcp", address); err == nil && !at.IP.IsLoopback() {
		log.Warn(what + " listens on " + address + ", beyond loopback, without TLS: whoever can watch the network can read its tokens and every thread; " +
			"give " + flags + ", or keep it behind a tunnel or a proxy with TLS")
	}
}
