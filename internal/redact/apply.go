package redact

import "reflect"

// Apply returns what may be seen of any value, which it does not change. Unexported fields are copied as they are.
// Under HideNames, every peer's name is withheld unless the policy was Given a Report in which the peer earns it.
func Apply[T any](p Policy, value T) T {
	if p.HideAddresses || p.HideNames {
		r := redactor{p, map[reflect.Type][]field{}, map[any]reflect.Value{}}
		r.edit(reflect.ValueOf(&value).Elem(), place{})
	}
	return value
}

// redactor is one run of Apply.
type redactor struct {
	Policy
	fields map[reflect.Type][]field
	// copies has the copy of each pointer met, so that what was shared stays shared.
	copies map[any]reflect.Value
}

// place is what the structs around a value say of it.
type place struct {
	treatment
	peerID string
}

// edit redacts a settable value. Whatever the value refers to is copied first.
func (r *redactor) edit(v reflect.Value, at place) {
	if isScalar(v.Type()) || v.IsZero() {
		return
	}
	if pkg := v.Type().PkgPath(); r.HideAddresses && pkg != "" && r.fields[v.Type()] == nil && addressType.MatchString(pkg) {
		v.SetZero()
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(r.text(v.String(), at.treatment))
	case reflect.Struct:
		r.editStruct(v, at.peerID)
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			r.edit(v.Index(i), at)
		}
	case reflect.Map:
		r.editMap(v, at)
	case reflect.Interface:
		v.Set(r.edited(v.Elem(), at))
	case reflect.Pointer:
		original := v.Interface()
		if _, met := r.copies[original]; !met {
			r.copies[original] = reflect.New(v.Type().Elem())
			r.copies[original].Elem().Set(v.Elem())
			r.edit(r.copies[original].Elem(), at)
		}
		v.Set(r.copies[original])
	}
}

func (r *redactor) edited(original reflect.Value, at place) reflect.Value {
	v := reflect.New(original.Type()).Elem()
	v.Set(original)
	r.edit(v, at)
	return v
}

func (r *redactor) editStruct(v reflect.Value, peerID string) {
	fields, known := r.fields[v.Type()]
	if !known {
		fields = append([]field{}, fieldsOf(v.Type())...)
		r.fields[v.Type()] = fields
	}
	ownPeer := false
	for _, f := range fields {
		if r.HideNames && f.namesPeer && peerIDText.MatchString(v.Field(f.index).String()) {
			peerID, ownPeer = v.Field(f.index).String(), true
		}
	}
	name, earned := r.earned[peerID]
	for _, f := range fields {
		value := v.Field(f.index)
		switch {
		case r.HideAddresses && f.treatment == emptied,
			r.HideNames && f.isPublicName && !earned,
			f.isName && ownPeer && value.String() != name: // a name that it had earlier was not earned by what it serves now
			value.SetZero()
		default:
			r.edit(value, place{f.treatment, peerID})
		}
	}
}

// editMap leaves out an entry whose key has an address.
func (r *redactor) editMap(v reflect.Value, at place) {
	copied := reflect.MakeMapWithSize(v.Type(), v.Len())
	for key, value := range v.Seq2() {
		if key.Kind() == reflect.String && r.text(key.String(), asText) != key.String() {
			continue
		}
		if !isScalar(value.Type()) {
			value = r.edited(value, at)
		}
		if r.HideAddresses && key.Kind() == reflect.String && value.Kind() == reflect.String && addressKey.MatchString(key.String()) {
			value.SetString(hidden)
		}
		copied.SetMapIndex(key, value)
	}
	v.Set(copied)
}

func (r *redactor) text(text string, how treatment) string {
	if r.HideNames && how != kept {
		text = withoutNames(text)
	}
	if !r.HideAddresses || how == kept || how == asVersion && bareVersion.MatchString(text) {
		return text
	}
	shown := withoutAddresses(text)
	if how == asLink && shown != text {
		return ""
	}
	return shown
}
