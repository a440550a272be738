package wait

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// cluster is what a wait needs of the API server. A set that does not exist is nil.
type cluster interface {
	sets(ctx context.Context, namespace string) ([]Ref, error)
	get(ctx context.Context, ref Ref) (*set, error)
	// refresh sets the refresh annotation, and returns the set with it.
	refresh(ctx context.Context, s *set) (*set, error)
	// follow gives every later version of the set to done, until that returns true. It may end sooner.
	follow(ctx context.Context, s *set, done func(*set) bool) error
	// members lists Applications as they are now, by the name of their set.
	members(ctx context.Context, namespace string) (map[string][]member, error)
	// followApplications gives done the Applications by their set's name and their own, at first and after every
	// change, until that returns true. It may end sooner.
	followApplications(ctx context.Context, namespace string, done func(map[string]map[string]*application) bool) error
}

type apiServer struct{ client *rest.RESTClient }

func newAPIServer(config *rest.Config) (*apiServer, error) {
	config = dynamic.ConfigFor(config)
	config.GroupVersion = nil
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	return &apiServer{client}, nil
}

func (a *apiServer) request(verb, namespace, resource string) *rest.Request {
	return a.client.Verb(verb).AbsPath("/apis/argoproj.io/v1alpha1").Namespace(namespace).Resource(resource)
}

// metadataOnly spares the API server from sending each Application's status.
const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

type metadata struct {
	metav1.ObjectMeta `json:"metadata"`
}

func (a *apiServer) sets(ctx context.Context, namespace string) (refs []Ref, err error) {
	_, err = list(ctx, a, namespace, "applicationsets", metadataOnly, func(s *metadata) {
		if s.DeletionTimestamp == nil {
			refs = append(refs, Ref{Namespace: namespace, Name: s.Name})
		}
	})
	return refs, err
}

func (a *apiServer) get(ctx context.Context, ref Ref) (*set, error) {
	return oneSet(ctx, a.request(http.MethodGet, ref.Namespace, "applicationsets").Name(ref.Name))
}

func (a *apiServer) refresh(ctx context.Context, s *set) (*set, error) {
	value := "true"
	if s.refreshing() {
		// A generator's error leaves the annotation in place. Only a change wakes the controller, and any value counts.
		value = time.Now().UTC().Format(time.RFC3339Nano)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, refreshAnnotation, value)
	return oneSet(ctx, a.request(http.MethodPatch, s.Namespace, "applicationsets").Name(s.Name).
		SetHeader("Content-Type", "application/merge-patch+json").Body(patch))
}

func (a *apiServer) follow(ctx context.Context, s *set, done func(*set) bool) error {
	request := a.request(http.MethodGet, s.Namespace, "applicationsets").Param("fieldSelector", "metadata.name="+s.Name)
	return watch(ctx, request, s.ResourceVersion, func(s *set, deleted bool) bool {
		if deleted {
			s = nil
		}
		return done(s)
	})
}

func (a *apiServer) members(ctx context.Context, namespace string) (map[string][]member, error) {
	members := map[string][]member{}
	_, err := list(ctx, a, namespace, "applications", metadataOnly, func(app *metadata) {
		if owner := setOf(app); owner != nil {
			members[owner.Name] = append(members[owner.Name], member{app.Name, app.UID, owner.UID, app.DeletionTimestamp != nil})
		}
	})
	return members, err
}

func (a *apiServer) followApplications(ctx context.Context, namespace string, done func(map[string]map[string]*application) bool) error {
	sets := map[string]map[string]*application{}
	keep := func(app *application) {
		if owner := setOf(app); owner != nil {
			if sets[owner.Name] == nil {
				sets[owner.Name] = map[string]*application{}
			}
			app.ManagedFields = nil
			sets[owner.Name][app.Name] = app
		}
	}
	version, err := list(ctx, a, namespace, "applications", "application/json", keep)
	if err != nil || done(sets) {
		return err
	}
	return watch(ctx, a.request(http.MethodGet, namespace, "applications"), version, func(app *application, deleted bool) bool {
		for _, apps := range sets {
			delete(apps, app.Name)
		}
		if !deleted {
			keep(app)
		}
		return done(sets)
	})
}

func setOf(app metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil && owner.Kind == "ApplicationSet" {
		return owner
	}
	return nil
}

var errNoArgoCD = errors.New("this cluster does not serve Argo CD's Applications and ApplicationSets; is it the right context?")

func fetch(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err) {
		// A missing object is answered with a Status, and a missing kind with plain text.
		return errNoArgoCD
	} else if err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func oneSet(ctx context.Context, request *rest.Request) (*set, error) {
	s := new(set)
	if err := fetch(ctx, request, s); err != nil {
		if apierrors.IsNotFound(err) {
			err = nil
		}
		return nil, err
	}
	return s, nil
}

// list reads a collection page by page, and returns the version to watch it from.
func list[T any](ctx context.Context, a *apiServer, namespace, resource, accept string, each func(*T)) (string, error) {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []*T            `json:"items"`
		}
		request := a.request(http.MethodGet, namespace, resource).SetHeader("Accept", accept).Param("limit", "500").Param("continue", next)
		if err := fetch(ctx, request, &page); err != nil {
			return "", err
		}
		for _, item := range page.Items {
			each(item)
		}
		if next = page.Metadata.Continue; next == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

// watch returns nil when done returns true, and when the stream ends.
func watch[T any](ctx context.Context, request *rest.Request, version string, done func(object *T, deleted bool) bool) error {
	stream, err := request.Param("watch", "true").Param("resourceVersion", version).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); decoder.More(); {
		var change struct {
			Type   string          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := decoder.Decode(&change); err != nil {
			return err
		}
		if change.Type == "ERROR" {
			failure := new(apierrors.StatusError)
			return errors.Join(json.Unmarshal(change.Object, &failure.ErrStatus), failure)
		}
		object := new(T)
		if err := json.Unmarshal(change.Object, object); err != nil {
			return err
		}
		if done(object, change.Type == "DELETED") {
			break
		}
	}
	return nil
}

// passing reports whether an error may go away by itself.
func passing(err error) bool {
	for _, final := range []error{ErrController, ErrEmpty, ErrUnproven, errNoArgoCD} {
		if errors.Is(err, final) {
			return false
		}
	}
	return !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err)
}
