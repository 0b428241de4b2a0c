package deploy

import (
	"maps"
	"slices"
)

// object is a YAML mapping. None is changed once it is part of another.
type object = map[string]any

// merge lays each object over those before it. Mappings are merged key by key, and lists whose items all have a
// name item by item, as containers, variables and volumes are. Anything else is replaced.
func merge(layers ...object) object {
	merged := object{}
	for _, layer := range layers {
		for key, value := range layer {
			merged[key] = mergeValue(key, merged[key], value)
		}
	}
	return merged
}

func mergeValue(key string, below, above any) any {
	switch above := above.(type) {
	case object:
		table, _ := below.(object)
		return merge(table, above)
	case []any:
		if list, _ := below.([]any); allNamed(list) && allNamed(above) {
			return mergeNamed(key, list, above)
		}
	}
	return above
}

func allNamed(list []any) bool {
	return !slices.ContainsFunc(list, func(item any) bool { return nameOf(item) == "" })
}

func nameOf(item any) string {
	name, _ := at(item, "name").(string)
	return name
}

// mergeNamed replaces a variable or a volume whole, since each has one source, and tells mounts apart by their paths.
func mergeNamed(key string, below, above []any) []any {
	merged := append([]any{}, below...)
	for _, item := range above {
		i := slices.IndexFunc(merged, func(old any) bool {
			if key == "volumeMounts" {
				return mountPath(old) == mountPath(item)
			}
			return nameOf(old) == nameOf(item)
		})
		switch {
		case i < 0:
			merged = append(merged, item)
		case key == "containers" || key == "initContainers":
			merged[i] = mergeValue("", merged[i], item)
		default:
			merged[i] = item
		}
	}
	return merged
}

func mountPath(mount any) string {
	path, _ := at(mount, "mountPath").(string)
	return path
}

// at follows keys down through mappings, and gives nil where one is missing.
func at(v any, keys ...string) any {
	for _, key := range keys {
		table, _ := v.(object)
		v = table[key]
	}
	return v
}

// named is the item of a list that has the name, or nil.
func named(list any, name string) object {
	items, _ := list.([]any)
	if i := slices.IndexFunc(items, func(item any) bool { return nameOf(item) == name }); i >= 0 {
		return items[i].(object)
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
