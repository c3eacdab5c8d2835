// Package bundle gathers what a bug report needs into one archive, with no secret in it.
package bundle

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"nodegate/internal/doctor/redact"
)

const (
	// timeLimit is for gathering. A source that has not answered by then, such as a file on a dead mount, is left out.
	timeLimit = 20 * time.Second
	// maxFile and maxTotal are sizes before compression.
	maxFile, maxTotal = 2 << 20, 16 << 20

	// problemsFile lists what is missing from the archive.
	problemsFile = "problems.txt"
)

// kind says how a file's secrets are found. Settings come first, so that a secret of theirs is known when a log repeats it.
type kind int

const (
	variables kind = iota
	cniConfig
	settings
	// report has had its messages cleaned one by one, so that it is still JSON.
	report
	text
)

type file struct {
	name, content string
	kind          kind
}

// source returns what it could get, and says what it could not.
type source struct {
	name string
	get  func(context.Context) ([]file, error)
}

// Write writes the archive, as a gzipped tar with one directory, and returns what is missing from it.
func Write(ctx context.Context, w io.Writer, dir string, h Host) (problems []string, err error) {
	files, problems := gather(ctx, h.sources())
	var secrets redact.Redactor
	secrets.Know(h.Cluster.Token, h.Cluster.BasicAuth, h.Discovery.Token)
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.kind, b.kind) })
	room := maxTotal
	for i, f := range files {
		// A file is cut only after it has been cleaned, because half a secret would not be recognised.
		content := f.clean(&secrets)
		if limit := min(maxFile, room); len(content) > limit {
			content = content[len(content)-limit:]
			problems = append(problems, f.name+": only its end is kept")
		}
		files[i].content, room = content, room-len(content)
	}
	for i, problem := range problems {
		problems[i] = secrets.Text(problem)
	}
	files = append(files, file{name: problemsFile, content: strings.Join(append(problems, ""), "\n")})

	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		content := secrets.Known(f.content) // a secret may have been named only in a later file
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(dir, f.name), Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}); err != nil {
			return problems, err
		}
		if _, err := io.WriteString(archive, content); err != nil {
			return problems, err
		}
	}
	return problems, errors.Join(archive.Close(), compressed.Close())
}

func (f file) clean(secrets *redact.Redactor) string {
	switch f.kind {
	case variables:
		return secrets.Variables(f.content)
	case cniConfig:
		return secrets.CNIConfig(f.content)
	case settings:
		return secrets.Settings(f.content)
	case report:
		return f.content
	}
	return secrets.Text(f.content)
}

func gather(ctx context.Context, sources []source) (files []file, problems []string) {
	type result struct {
		files []file
		err   error
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	results := make([]chan result, len(sources))
	for i, s := range sources {
		results[i] = make(chan result, 1)
		go func() {
			files, err := s.get(ctx)
			results[i] <- result{files, err}
		}()
	}
	for i, s := range sources {
		r := result{err: fmt.Errorf("no answer within %s", timeLimit)}
		select {
		case r = <-results[i]:
		case <-ctx.Done():
			if len(results[i]) > 0 {
				r = <-results[i]
			}
		}
		files = append(files, r.files...)
		if r.err != nil {
			problems = append(problems, s.name+": "+strings.ReplaceAll(r.err.Error(), "\n", "; "))
		}
	}
	return files, problems
}
