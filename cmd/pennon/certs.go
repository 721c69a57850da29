package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pennondb/pennon/rpc"
)

const (
	authorityKeyFile = "ca.key"
	rootPasswordFile = "root-password"
)

func certsCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use: "certs --dir D HOST[,ALIAS...]...", Short: "Make the certificates and secrets of a secure cluster", Args: cobra.MinimumNArgs(1),
		Long: `Makes D/HOST for each host, to be copied there and given to --certs. Clients can
reach the host by any of its comma-separated names or addresses.

The first run also makes the authority (ca.pem for clients, ca.key to keep safe),
the gossip key and root-password. Later runs add hosts to the same cluster.`,
		Example: "  pennon certs --dir certs db1.example.com,10.0.0.1 db2.example.com,10.0.0.2",
		RunE: func(command *cobra.Command, hosts []string) error {
			authority, err := openAuthority(dir)
			for i := 0; err == nil && i < len(hosts); i++ {
				names := strings.Split(hosts[i], ",")
				if err = issue(dir, names, authority); err == nil {
					fmt.Fprintln(command.OutOrStdout(), "Made", filepath.Join(dir, names[0]))
				}
			}
			return err
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "folder for the files")
	cobra.CheckErr(command.MarkFlagRequired("dir"))
	return command
}

func openAuthority(dir string) (tls.Certificate, error) {
	certificate, key := filepath.Join(dir, rpc.CAFile), filepath.Join(dir, authorityKeyFile)
	if _, err := os.Stat(certificate); errors.Is(err, fs.ErrNotExist) {
		gossipKey := make([]byte, 32)
		_, _ = rand.Read(gossipKey) // it never fails
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "Pennon cluster " + rand.Text()[:8]}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
		if err := errors.Join(
			os.MkdirAll(dir, 0o700), writeSecret(filepath.Join(dir, rpc.GossipKeyFile), fmt.Appendf(nil, "%x\n", gossipKey)),
			writeSecret(filepath.Join(dir, rootPasswordFile), []byte(rand.Text()+"\n")), sign(template, 20, nil, certificate, key),
		); err != nil {
			return tls.Certificate{}, err
		}
	}
	return tls.LoadX509KeyPair(certificate, key)
}

var hostPattern = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9][A-Za-z0-9.-]*$`)

func issue(dir string, names []string, authority tls.Certificate) error {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, DNSNames: []string{rpc.PeerName}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if template.DNSNames = append(template.DNSNames, name); !hostPattern.MatchString(name) {
			return fmt.Errorf("%q is neither a host name nor an IP address", name)
		}
	}
	folder := filepath.Join(dir, names[0])
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	for _, shared := range []string{rpc.CAFile, rpc.GossipKeyFile} {
		content, err := os.ReadFile(filepath.Join(dir, shared))
		if err = errors.Join(err, writeSecret(filepath.Join(folder, shared), content)); err != nil {
			return err
		}
	}
	return sign(template, 5, &authority, filepath.Join(folder, rpc.CertFile), filepath.Join(folder, rpc.KeyFile))
}

// sign makes a key and its certificate, which without an authority signs itself.
func sign(template *x509.Certificate, years int, authority *tls.Certificate, certificatePath, keyPath string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(years, 0, 0)
	certificate, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		writeSecret(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})),
		writeSecret(certificatePath, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
}

// addCAFlag returns a function that gives a client's TLS settings, which are nil without the flag.
func addCAFlag(flags *pflag.FlagSet) func() (*tls.Config, error) {
	path := flags.String("ca", os.Getenv("PENNON_CA"), "the cluster's ca.pem, which turns on TLS (or set PENNON_CA)")
	return func() (*tls.Config, error) {
		if *path == "" {
			return nil, nil
		}
		content, err := os.ReadFile(*path)
		config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if err == nil && !config.RootCAs.AppendCertsFromPEM(content) {
			err = fmt.Errorf("%s holds no certificate", *path)
		}
		return config, err
	}
}
