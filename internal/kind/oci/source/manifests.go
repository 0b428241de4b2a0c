package source

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/textfile"
	"github.com/pratique/pratique/internal/base/yamlfile"
)

var (
	composeName = regexp.MustCompile(`^(docker-|podman-)?compose([._-].*)?\.ya?ml$|[._-]compose\.ya?ml$`)
	// A project has many YAML files. Only those with one of these lines are parsed.
	namesImages  = regexp.MustCompile(`(?m)(^|[\s{,])"?(images?|build|dockerfile|reference)"?\s*:`)
	isKubernetes = regexp.MustCompile(`(?m)^[\s{-]*"?apiVersion"?\s*:`)
	hasServices  = regexp.MustCompile(`(?m)^services\s*:\s*(#.*)?$\s*(#.*\s*)*[\w"']`)
)

// readYAML reads a file if it is a Compose file, a Kubernetes manifest or a kustomization.
func (f *imageFinder) readYAML(file string) error {
	base := strings.ToLower(path.Base(file))
	read := f.readKubernetes
	switch text := f.peek(file); {
	case composeName.MatchString(base):
		read = f.readCompose
	case !namesImages.Match(text) || f.inChart(file): // the helm kind renders a chart
		return nil
	case strings.HasPrefix(base, "kustomization."):
		read = f.readKustomization
	case isKubernetes.Match(text):
	case hasServices.Match(text) && yamlfile.Values(text) <= maxManifestValues && !strings.HasPrefix(base, "."):
		return f.readOddlyNamedCompose(file, text)
	default:
		return nil
	}
	data, err := f.Read(file)
	if err != nil {
		return err
	}
	if yamlfile.Values(data) > maxManifestValues {
		return fault.Usage.Errorf("read %s: the file has more than %d values; split it", file, maxManifestValues)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); err == nil; {
		err = read(file, decoder)
	}
	switch {
	case errors.Is(err, io.EOF):
	case bytes.Contains(data, []byte("{{")) && !composeName.MatchString(base):
		f.Note("%s is a template, so its images were not read; render it, and keep the output in the project", file)
		f.Missing("the images of a templated manifest", "the template was not rendered")
	default:
		return fault.Usage.Errorf("read %s: %s", file, cmp.Or(yamlfile.PastingMistake(data), err.Error()))
	}
	return nil
}

// peek reads a file that may be none of this kind's, and so neither counts it as used nor fails on it.
func (f *imageFinder) peek(file string) []byte {
	info, err := os.Stat(f.Path(file))
	if err != nil {
		return nil
	} else if info.Size() > maxManifestFile {
		f.Note("%s is over %d MiB, and was not searched for images", file, maxManifestFile>>20)
		return nil
	}
	text, _ := textfile.Read(f.Path(file), 2*maxManifestFile)
	return unixLines(text)
}

// The limits of one YAML file. An operator's manifest with its custom resource definitions stays well below them.
const (
	maxManifestFile   = yamlfile.MaxSize
	maxManifestValues = 500_000
)

func unixLines(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return []byte(textfile.WithLF(string(text)))
}

func (f *imageFinder) has(file string) bool {
	_, found := slices.BinarySearch(f.Files, file)
	return found
}

func (f *imageFinder) inChart(file string) bool {
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
		if f.has(path.Join(dir, "Chart.yaml")) {
			return true
		}
	}
	return false
}

// readKubernetes takes the containers of any object, so that it also reads lists and operators' own resources.
func (f *imageFinder) readKubernetes(file string, decoder *yaml.Decoder) error {
	var object any
	if err := decoder.Decode(&object); err != nil {
		return err
	}
	for _, image := range containerImages("", object) {
		f.used = append(f.used, usage{file: file, image: image, kubernetes: true})
	}
	return nil
}

// containerImages lists the images below a value, which stands under the key.
func containerImages(key string, value any) (images []string) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			images = append(images, containerImages(key, element)...)
		}
	case map[string]any:
		image, _ := value["image"].(string)
		volume, _ := value["reference"].(string)
		if image != "" && (strings.HasSuffix(strings.ToLower(key), "containers") || slices.Contains(containerKeys, key)) {
			images = append(images, image)
		} else if volume != "" && key == "image" {
			images = append(images, volume)
		}
		for _, child := range slices.Sorted(maps.Keys(value)) {
			images = append(images, containerImages(child, value[child])...)
		}
	}
	return images
}

// containerKeys are where Argo, Tekton and most operators put an image, beside a pod's lists of containers.
var containerKeys = []string{"container", "script", "steps", "sidecars", "spec"}

// kustomizeImage is one replacement in a kustomization.
type kustomizeImage struct {
	Name    string `yaml:"name"`
	NewName string `yaml:"newName"`
	NewTag  string `yaml:"newTag"`
	Digest  string `yaml:"digest"`
}

func (f *imageFinder) readKustomization(_ string, decoder *yaml.Decoder) error {
	var kustomization struct{ Images []kustomizeImage }
	err := decoder.Decode(&kustomization)
	for _, image := range kustomization.Images {
		f.kustomized[image.Name] = append(f.kustomized[image.Name], image)
	}
	return err
}

var nameAndVersion = regexp.MustCompile(`^(.*?)((?::[^:/@]+)?(?:@.*)?)$`)

// kustomize gives what each of the project's kustomizations makes of a manifest's image. The image as written stays
// too if it has a tag, since an overlay may leave it alone.
func (f *imageFinder) kustomize(u usage) (all []usage) {
	m := nameAndVersion.FindStringSubmatch(u.image)
	if !u.kubernetes || m == nil || f.kustomized[m[1]] == nil {
		return []usage{u}
	}
	if m[2] != "" {
		all = append(all, u)
	}
	for _, k := range f.kustomized[m[1]] {
		version := strings.TrimSuffix(strings.TrimSuffix(":"+k.NewTag, ":")+"@"+k.Digest, "@")
		all = append(all, usage{file: u.file, image: cmp.Or(k.NewName, m[1]) + cmp.Or(version, m[2])})
	}
	return all
}
