package main

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// tokenLife is 14 minutes on EKS.
const tokenLife = 4 * time.Second

// authenticator plays aws-iam-authenticator, for the lab's token webhook. It needs what the real one does of its environment.
func authenticator() error {
	name, err := os.ReadFile(controlDir + "iam-role") // a host path, as the real one's AWS config is
	if err != nil || os.Getenv("AWS_SDK_LOAD_CONFIG") != "true" || os.Getenv("NO_PROXY") == "" {
		return errors.Join(errors.New("there are no AWS credentials in this root and environment"), err)
	}
	expires := time.Now().Add(tokenLife).UTC()
	_, err = fmt.Printf(`{"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1beta1","status":{"token":"k8s-aws-v1.%s.%d","expirationTimestamp":%q}}`,
		name, expires.Unix(), expires.Format(time.RFC3339))
	return err
}
