package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

// apiclient has the `set` of sources/api/apiclient/src/main.rs in bottlerocket-core-kit, which makes one try.
// Anything else is wrong usage, for which it also copies stdin, so that a test can follow all three streams.
func apiclient(args []string) error {
	socket := apiSocket
	if len(args) > 1 && args[0] == "--socket-path" {
		socket, args = args[1], args[2:]
	}
	if len(args) < 2 || args[0] != "set" {
		_, _ = io.Copy(os.Stdout, os.Stdin)
		fmt.Fprintf(os.Stderr, "Unknown arguments %q\n", args)
		os.Exit(2)
	}
	pairs, err := json.Marshal(map[string][]string{"request_payload": args[1:]})
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", socket)
	}}}
	for _, route := range []string{"PATCH /settings/keypair", "POST /tx/commit_and_apply"} {
		method, path, _ := strings.Cut(route, " ")
		req, err := http.NewRequest(method, "http://localhost"+path+"?tx=apiclient-set", bytes.NewReader(pairs))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		if _ = resp.Body.Close(); resp.StatusCode/100 != 2 {
			return fmt.Errorf("%s: %s", route, resp.Status)
		}
	}
	return nil
}
