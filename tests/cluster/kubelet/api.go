package kubelet

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The parts of the core API that the kubelet uses. k8s.io/api has them too, but takes minutes to compile.

var (
	pods   = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	nodes  = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
	events = schema.GroupVersionResource{Version: "v1", Resource: "events"}

	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

// fields holds an object that the kubelet writes and never reads, and that therefore needs no struct.
type fields = map[string]any

// Container is a container of a pod.
type Container struct {
	Name    string   `json:"name"`
	Image   string   `json:"image"`
	Command []string `json:"command,omitempty"`
	Args    []Step   `json:"args,omitempty"`

	EnvFrom        []envSource `json:"envFrom,omitempty"`
	Ports          []port      `json:"ports,omitempty"`
	LivenessProbe  *probe      `json:"livenessProbe,omitempty"`
	ReadinessProbe *probe      `json:"readinessProbe,omitempty"`
}

type envSource struct {
	ConfigMapRef *struct {
		Name     string `json:"name"`
		Optional bool   `json:"optional,omitempty"`
	} `json:"configMapRef,omitempty"`
}

type port struct {
	ContainerPort int `json:"containerPort"`
}

type probe struct {
	TCPSocket *struct {
		Port intstr.IntOrString `json:"port"`
	} `json:"tcpSocket,omitempty"`
	PeriodSeconds    int `json:"periodSeconds,omitempty"`
	FailureThreshold int `json:"failureThreshold,omitempty"`
}

// PodSpec is the spec of a pod.
type PodSpec struct {
	RestartPolicy         string      `json:"restartPolicy,omitempty"`
	ActiveDeadlineSeconds int64       `json:"activeDeadlineSeconds,omitempty"`
	InitContainers        []Container `json:"initContainers,omitempty"`
	Containers            []Container `json:"containers"`
}

type pod struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              PodSpec `json:"spec"`
}

type podStatus struct {
	Phase                 string            `json:"phase"`
	Reason                string            `json:"reason,omitempty"`
	Message               string            `json:"message,omitempty"`
	StartTime             metav1.Time       `json:"startTime"`
	Conditions            []condition       `json:"conditions"`
	InitContainerStatuses []containerStatus `json:"initContainerStatuses,omitempty"`
	ContainerStatuses     []containerStatus `json:"containerStatuses"`
}

type condition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
}

type containerStatus struct {
	Name    string         `json:"name"`
	Image   string         `json:"image"`
	State   containerState `json:"state"`
	Ready   bool           `json:"ready"`
	Started bool           `json:"started"`

	LastState    containerState `json:"lastState,omitzero"`
	RestartCount int            `json:"restartCount"`
}

type containerState struct {
	Waiting    *waitingState    `json:"waiting,omitempty"`
	Running    *runningState    `json:"running,omitempty"`
	Terminated *terminatedState `json:"terminated,omitempty"`
}

type waitingState struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
}

type runningState struct {
	StartedAt metav1.Time `json:"startedAt"`
}

type terminatedState struct {
	ExitCode   int32       `json:"exitCode"`
	Reason     string      `json:"reason"`
	Message    string      `json:"message,omitempty"`
	StartedAt  metav1.Time `json:"startedAt"`
	FinishedAt metav1.Time `json:"finishedAt"`
}
