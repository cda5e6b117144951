package clearml

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
)

const (
	apiVersion    = "2.34"
	serverVersion = "2.3.0"
	maxBody       = 1 << 20
)

// ClearML's subcodes. Those of status 400 and of status 401 are separate series.
const (
	subcodeValidation    = 12
	subcodeFieldsValue   = 16
	subcodeNotRegistered = 1051
	subcodeNoContainers  = 1052

	subcodeUnknownScheme  = 10
	subcodeNoCredentials  = 20
	subcodeMalformedBasic = 21
	subcodeWrongSecret    = 22
	subcodeBadToken       = 30
)

// refusal is an error that the caller is told about.
type refusal struct {
	status, subcode int
	message         string
}

func (r *refusal) Error() string { return r.message }

func refuse(status, subcode int, format string, args ...any) error {
	return &refusal{status, subcode, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, subcodeValidation, "Validation error: "+format, args...)
}

// request is an authenticated call.
type request struct {
	Credential
	body  []byte
	query url.Values
}

var calls = map[string]func(*Service, context.Context, request) (any, error){
	"auth.login":                           (*Service).login,
	"serving.register_container":           (*Service).register,
	"serving.container_status_report":      (*Service).statusReport,
	"serving.unregister_container":         (*Service).unregister,
	"serving.get_endpoints":                (*Service).endpoints,
	"serving.get_loading_instances":        (*Service).loadingInstances,
	"serving.get_endpoint_details":         (*Service).endpointDetails,
	"serving.get_endpoint_metrics_history": (*Service).metricsHistory,
}

var (
	callPath    = regexp.MustCompile(`^(?:/api)?(?:/v([^/]{1,16}))?/(\w{1,64}\.\w{1,64})/?$`)
	versionForm = regexp.MustCompile(`^\d+(\.\d+)*$`)
)

// IsCall reports whether a path has the form of a ClearML call, known to us or not.
func IsCall(path string) bool { return callPath.MatchString(path) }

// envelope wraps every reply. Without the whole of it, ClearML's client retries for ever or stops reporting.
type envelope struct {
	Meta struct {
		ID       string `json:"id"`
		Trx      string `json:"trx"`
		Endpoint struct {
			Name             string  `json:"name"`
			RequestedVersion string  `json:"requested_version"`
			ActualVersion    *string `json:"actual_version"`
		} `json:"endpoint"`
		ResultCode    int      `json:"result_code"`
		ResultSubcode int      `json:"result_subcode"`
		ResultMsg     string   `json:"result_msg"`
		ErrorStack    *string  `json:"error_stack"`
		ErrorData     struct{} `json:"error_data"`
	} `json:"meta"`
	Data any `json:"data"`
}

// Handler answers the calls. Failed logins are counted against the address that client gives.
func (s *Service) Handler(client func(*http.Request) netip.Addr) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions {
			return
		}
		var reply envelope
		data, err := s.answer(w, r, client(r), &reply)
		result := &refusal{status: http.StatusOK, message: "OK"}
		if err != nil && !errors.As(err, &result) {
			// The registry and the history log their own faults. ClearML's client would block on a 503.
			result = &refusal{status: http.StatusInternalServerError, message: "Internal error: the monitor cannot reach its storage"}
		}
		if reply.Data = data; err != nil || data == nil {
			reply.Data = struct{}{}
		}
		reply.Meta.ID = newID()
		reply.Meta.Trx = reply.Meta.ID
		reply.Meta.ResultCode, reply.Meta.ResultSubcode, reply.Meta.ResultMsg = result.status, result.subcode, result.message

		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if result.status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", strconv.Itoa(int(failureEvery.Seconds())))
		}
		w.WriteHeader(result.status)
		_ = json.NewEncoder(w).Encode(reply) // the caller has gone
	})
}

// answer checks, in ClearML's order, the path, the call, the caller and the body. It notes the call in reply.
func (s *Service) answer(w http.ResponseWriter, r *http.Request, client netip.Addr, reply *envelope) (any, error) {
	endpoint := &reply.Meta.Endpoint
	endpoint.RequestedVersion = apiVersion
	parts := callPath.FindStringSubmatch(r.URL.Path)
	if parts == nil || parts[1] != "" && !versionForm.MatchString(parts[1]) {
		return nil, refuse(http.StatusBadRequest, 0, "Invalid request path: use /SERVICE.ACTION or /v%s/SERVICE.ACTION", apiVersion)
	}
	endpoint.Name, endpoint.RequestedVersion = parts[2], cmp.Or(parts[1], apiVersion)
	call := calls[endpoint.Name]
	if call == nil {
		return nil, refuse(http.StatusNotFound, 0, "Unknown call %s: this server has only auth.login and the serving calls", endpoint.Name)
	}
	endpoint.ActualVersion = new("1.0")
	credential, err := s.authenticator.admit(r.Header.Get("Authorization"), client)
	if err != nil {
		return nil, err
	}
	body, err := readBody(w, r)
	if err != nil {
		return nil, err
	}
	return call(s, r.Context(), request{credential, body, r.URL.Query()})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "" {
		return nil, refuse(http.StatusUnsupportedMediaType, 0, "Content-Encoding is not supported: send plain JSON")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, 0, "The body is larger than 1 MiB")
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, 0, "The body did not arrive whole")
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 {
		return []byte("{}"), nil
	}
	if err := json.Unmarshal(body, &struct{}{}); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, refuse(http.StatusBadRequest, 0, "The body is not JSON: %v at byte %d", syntax, syntax.Offset)
		}
		return nil, refuse(http.StatusBadRequest, 0, "The body is not a JSON object")
	}
	return body, nil
}

func newID() string {
	var id [16]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
