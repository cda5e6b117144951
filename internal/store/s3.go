package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

var errNoS3Keys = errors.New("an s3:// store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

type s3Store struct {
	client         *minio.Core
	transport      *http.Transport
	bucket, prefix string
}

// openS3 takes credentials from the environment alone, and never asks a metadata service for them.
func openS3(u *url.URL, scope string) (Store, error) {
	if u.User != nil || u.RawQuery != "" || u.Port() != "" || s3utils.CheckValidBucketName(u.Host) != nil {
		return nil, errors.New("the store's URL must have the form s3://BUCKET[/PREFIX]; the server goes in AWS_ENDPOINT_URL, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	id, secret := variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")
	if id == "" || secret == "" {
		return nil, errNoS3Keys
	}
	endpoint, err := url.Parse(cmp.Or(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL_S3 and AWS_ENDPOINT_URL must have the form http(s)://HOST[:PORT]")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentials.NewStaticV4(id, secret, variable("AWS_SESSION_TOKEN")),
		Region:     cmp.Or(variable("AWS_REGION"), variable("AWS_DEFAULT_REGION")),
		Secure:     secure,
		Transport:  transport,
		MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return &s3Store{client: client, transport: transport, bucket: u.Host, prefix: path.Join(strings.Trim(u.Path, "/"), scope) + "/"}, nil
}

func (s *s3Store) Get(ctx context.Context, name string, limit int) ([]byte, error) {
	value, _, err := s.get(ctx, name, limit)
	return value, err
}

func (s *s3Store) get(ctx context.Context, name string, limit int) (value []byte, etag string, err error) {
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, "", ErrMiss
	} else if err != nil {
		return nil, "", err
	}
	defer body.Close()
	value, err = readUpTo(body, info.Size, limit)
	return value, info.ETag, err
}

func (s *s3Store) Put(ctx context.Context, name string, value []byte) error {
	return s.put(ctx, name, value, minio.PutObjectOptions{})
}

func (s *s3Store) put(ctx context.Context, name string, value []byte, options minio.PutObjectOptions) error {
	options.ContentType = mime.TypeByExtension(path.Ext(name))
	options.DisableMultipart = true // a killed writer would leave its parts behind
	_, err := s.client.Client.PutObject(ctx, s.bucket, s.prefix+name, bytes.NewReader(value), int64(len(value)), options)
	return err
}

func (s *s3Store) Update(ctx context.Context, name string, change func([]byte) ([]byte, error)) error {
	old, etag, err := s.get(ctx, name, updateLimit)
	if err != nil && !absent(err) {
		return err
	}
	value, err := change(old)
	if err != nil {
		return err
	}
	var condition minio.PutObjectOptions
	if etag == "" {
		condition.SetMatchETagExcept("*")
	} else {
		condition.SetMatchETag(etag)
	}
	err = s.put(ctx, name, value, condition)
	switch response := minio.ToErrorResponse(err); {
	case response.StatusCode == http.StatusConflict, response.Code == minio.NoSuchKey:
		return ErrConflict
	case response.StatusCode != http.StatusPreconditionFailed && response.StatusCode != http.StatusNotImplemented:
		return err
	}
	// Some compatible servers have no conditional writes, or refuse a condition that holds.
	// There the nearest thing is to look again just before writing.
	_, current, err := s.get(ctx, name, updateLimit)
	if err != nil && !absent(err) {
		return err
	}
	if current != etag {
		return ErrConflict
	}
	return s.Put(ctx, name, value)
}

func (s *s3Store) Remove(ctx context.Context, name string) error {
	return s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{})
}

func (s *s3Store) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}
