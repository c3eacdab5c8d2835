package health

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"nodegate/internal/check"
	"nodegate/internal/fetch"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
)

type etcdMember struct {
	ID, Name   string
	ClientURLs []string
	IsLearner  bool
}

// etcdAnswer is what one endpoint said.
type etcdAnswer struct {
	url     string
	fault   string // empty if it is healthy
	reached bool
	Header  struct {
		Member string `json:"member_id"`
	}
	Members []etcdMember
}

// askEtcd prefers /health, which also shows alarms. With --listen-client-http-urls, the client URL serves only gRPC.
func askEtcd(ctx context.Context, transport *http.Transport, url string) etcdAnswer {
	answer := etcdAnswer{url: url}
	var health struct{ Health, Reason string }
	_, body, err := fetch.Request{URL: url + "/health"}.Do(ctx, transport.RoundTrip)
	if err == nil && (json.Unmarshal(body, &health) != nil || health.Health == "") {
		err = errors.New("/health is not etcd's")
	}
	if err != nil {
		finding := classify(ctx, err, url)
		if (finding.Reason == check.ConnectionReset || finding.Reason == check.BadResponse) && ctx.Err() == nil {
			answer.askOverGRPC(ctx, transport)
		}
		if !answer.reached {
			answer.fault = finding.Message
		}
		return answer
	}
	answer.reached = true
	if health.Health != "true" {
		answer.fault = strings.TrimSpace(url + " is unhealthy " + health.Reason)
	}
	list := fetch.Request{Method: http.MethodPost, URL: url + "/v3/cluster/member/list", Body: "{}"}
	if _, body, err := list.Do(ctx, transport.RoundTrip); err == nil {
		_ = json.Unmarshal(body, &answer) // without the gateway there is no list, which the caller allows for
	}
	return answer
}

// askOverGRPC asks for a linearizable member list, which only a member with a quorum can give.
// etcd's own client would cost megabytes on every node, so the two messages are read by their field numbers.
func (a *etcdAnswer) askOverGRPC(ctx context.Context, transport *http.Transport) {
	security := credentials.NewTLS(transport.TLSClientConfig)
	if strings.HasPrefix(a.url, "http:") {
		security = insecure.NewCredentials()
	}
	conn, err := grpc.NewClient("passthrough:///"+kube.Endpoint{URL: a.url}.Address(), grpc.WithTransportCredentials(security),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(hostfs.MaxFile)),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return transport.DialContext(ctx, "tcp", address)
		}))
	if err != nil {
		return
	}
	defer conn.Close()
	var reply emptypb.Empty
	err = conn.Invoke(ctx, "/etcdserverpb.Cluster/MemberList", wrapperspb.Bool(true), &reply)
	switch failure := status.Convert(err); {
	case err == nil:
		a.reached = true
		a.readMemberList(reply.ProtoReflect().GetUnknown())
	case strings.HasPrefix(failure.Message(), "etcdserver:"):
		a.reached = true
		if code := failure.Code(); code != codes.PermissionDenied && code != codes.InvalidArgument && code != codes.Unauthenticated {
			a.fault = a.url + " is unhealthy " + failure.Message()
		}
	}
}

func (a *etcdAnswer) readMemberList(message []byte) {
	const header, headerMemberID, members = 1, 2, 2
	const id, name, clientURLs, isLearner = 1, 2, 4, 5
	last := func(values []string) string { return append([]string{""}, values...)[len(values)] }
	list := protoFields(string(message))
	a.Header.Member = last(protoFields(last(list[header]))[headerMemberID])
	for _, member := range list[members] {
		m := protoFields(member)
		a.Members = append(a.Members, etcdMember{ID: last(m[id]), Name: last(m[name]), ClientURLs: m[clientURLs], IsLearner: last(m[isLearner]) == "1"})
	}
}

// protoFields gives each field's values: a number in decimal, as etcd's JSON has it, and anything else as it is.
func protoFields(message string) map[protowire.Number][]string {
	fields := map[protowire.Number][]string{}
	for rest := []byte(message); ; {
		number, kind, length := protowire.ConsumeField(rest)
		if length < 0 {
			return fields
		}
		value := rest[protowire.SizeTag(number):length]
		if n, _ := protowire.ConsumeVarint(value); kind == protowire.VarintType {
			fields[number] = append(fields[number], strconv.FormatUint(n, 10))
		} else if text, _ := protowire.ConsumeString(value); kind == protowire.BytesType {
			fields[number] = append(fields[number], text)
		}
		rest = rest[length:]
	}
}
