package weights

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/dev/testkit"
)

func fileOf(data []byte) File {
	return File{bytes.NewReader(data), digest.FromBytes(data), int64(len(data))}
}

func filesOf(all ...[]byte) (files []File) {
	for _, data := range all {
		files = append(files, fileOf(data))
	}
	return files
}

func roundTrip(t *testing.T, data []byte, bases []File) (packed []byte) {
	t.Helper()
	var out, back bytes.Buffer
	testkit.Check(t, Pack(t.Context(), &out, fileOf(data), bases, digest.FromBytes(data).Verifier()))
	testkit.Check(t, Unpack(t.Context(), &back, bytes.NewReader(out.Bytes()), int64(len(data)), bases))
	if !bytes.Equal(back.Bytes(), data) {
		t.Fatalf("%d bytes do not come back as they were", len(data))
	}
	return out.Bytes()
}

// someBytes is noise, zeros, NaNs and infinities, or a few values, of a length that is often odd or at a boundary.
func someBytes(random *rand.Rand) []byte {
	sizes := []int{random.IntN(20), random.IntN(5000), random.IntN(5000), maxNumbers<<random.IntN(3) + random.IntN(19) - 9}
	data := make([]byte, sizes[random.IntN(len(sizes))])
	values := [][]byte{nil, {0}, {0xff, 0x7f, 0x80, 0xc0, 0xf8}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}}[random.IntN(4)]
	for i := range data {
		if data[i] = byte(random.Uint32()); values != nil {
			data[i] = values[int(data[i])%len(values)]
		}
	}
	return data
}

func TestEveryFileComesBackAsItWas(t *testing.T) {
	types := append(slices.Sorted(maps.Keys(numbers)), "BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2", "F4", "UNKNOWN")
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		var old, next []testkit.Tensor
		for i := range 1 + random.IntN(5) {
			was := testkit.Tensor{Name: fmt.Sprint("layer.", i), Type: types[(int(seed)+i)%len(types)], Data: someBytes(random)}
			now := was
			now.Data = slices.Clone(was.Data)
			for range random.IntN(3) * len(now.Data) / 8 {
				now.Data[random.IntN(len(now.Data))] += byte(random.IntN(5) - 2)
			}
			old, next = append(old, was), append(next, now)
		}
		random.Shuffle(len(next), func(i, j int) { next[i], next[j] = next[j], next[i] })
		data, cut := testkit.Safetensors(next...), random.IntN(len(old))
		switch seed % 5 {
		case 0: // A false header: offsets that overlap or lie outside, a wrong length, or broken JSON.
			for range 3 {
				data[random.IntN(8+int(le.Uint16(data)%100))] = "0129-,\"\xff"[random.IntN(8)]
			}
		case 1:
			data = data[:random.IntN(len(data))]
		case 2:
			data = append(data, someBytes(random)...)
		}
		roundTrip(t, data, nil)
		roundTrip(t, data, filesOf(testkit.Safetensors(old[:cut]...), testkit.Safetensors(old[cut:]...)))
	}
}

// A round trip would not notice a change of the order, which the packed form fixes.
func TestSplitPutsTheEvenBytesFirst(t *testing.T) {
	from, to := []byte("aAbBcCdDeEfFgGhHiIjJkKlL"), make([]byte, 24)
	if split(to, from); string(to) != "abcdefghijklABCDEFGHIJKL" {
		t.Errorf("got %s", to)
	}
}

func TestHeadersThatLieAreOnlyPackedWorse(t *testing.T) {
	for _, header := range []string{
		`{"a":{"dtype":"F32","data_offsets":[0,900]},"b":{"dtype":"BF16","data_offsets":[3,50]}}`,
		`{"a":{"dtype":"F64","data_offsets":[-8,16]},"b":{"dtype":"F64","data_offsets":[7,9223372036854775807]}}`,
		`{"a":{"dtype":"F16","data_offsets":[50,20]},"b":{"dtype":7,"data_offsets":"x"},"c":{"dtype":"F64","data_offsets":[1,4]}}`,
		`[]`, ``,
	} {
		data := slices.Concat(le.AppendUint64(nil, uint64(len(header))), []byte(header), testkit.BF16("", 1, 500).Data)
		roundTrip(t, data, filesOf(data[:len(data)-200]))
	}
}

func TestAHeaderWithTooManyFieldsIsNotRead(t *testing.T) {
	for fields, want := range map[int]int{maxFields: 1, maxFields + 1: 0} {
		header := `{` + strings.Repeat(`"x":{},`, fields-2) + `"a":{"data_offsets":[0,4]}}`
		data := slices.Concat(le.AppendUint64(nil, uint64(len(header))), []byte(header), []byte("1234"))
		if got := tensorsOf(fileOf(data)); len(got) != want {
			t.Errorf("a header of %d fields gives %d tensors", fields, len(got))
		}
	}
}

func TestADamagedPackedFormNeverGivesMoreThanTheSignedSize(t *testing.T) {
	changed := testkit.BF16("b", 2, 3000)
	bases := filesOf(testkit.Safetensors(testkit.BF16("a", 1, 3000), changed))
	changed.Data[5]++
	data := testkit.Safetensors(testkit.BF16("a", 1, 3000), changed, testkit.BF16("c", 3, 500))
	packed := roundTrip(t, data, bases)
	for at := range packed {
		for _, damaged := range [][]byte{packed[:at], slices.Concat(packed[:at], []byte{packed[at] ^ 1<<(at%8)}, packed[at+1:])} {
			var out bytes.Buffer
			err := Unpack(t.Context(), &out, bytes.NewReader(damaged), int64(len(data)), bases)
			if out.Len() > len(data) || err == nil && (out.Len() != len(data) || len(damaged) < len(packed)) || err != nil && fault.KindOf(err) != fault.Integrity {
				t.Fatalf("damage at %d gives %d bytes and %v", at, out.Len(), err)
			}
		}
	}
}

func TestWhatShrinksAndByHowMuch(t *testing.T) {
	var old []testkit.Tensor
	for i := range 10 {
		old = append(old, testkit.BF16(fmt.Sprint("h.", i), uint64(i), 200_000))
	}
	bases := filesOf(testkit.Safetensors(old[:3]...), testkit.Safetensors(old[3:]...), testkit.Safetensors(testkit.BF16("other", 1, 10)))
	renamed := slices.Clone(old)
	for i := range renamed {
		renamed[i].Name = "transformer." + old[i].Name
	}
	renamed[4].Data = testkit.BF16("", 99, 200_000).Data
	data := testkit.Safetensors(renamed...)
	if useful := Useful(fileOf(data), bases); len(useful) != 2 {
		t.Errorf("%d bases are useful", len(useful))
	}
	alone, again := roundTrip(t, data, nil), roundTrip(t, data, nil)
	if difference := roundTrip(t, data, bases); len(alone)*100 > len(data)*70 || len(difference)*100 > len(data)*8 || !bytes.Equal(alone, again) {
		t.Errorf("%d bytes pack to %d, then to %d, and as a difference to %d", len(data), len(alone), len(again), len(difference))
	}
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	if !testkit.Must(Worthwhile(fileOf(data), nil)) || testkit.Must(Worthwhile(fileOf(testkit.Safetensors(testkit.Tensor{Name: "w", Type: "BF16", Data: noise})), nil)) {
		t.Error("the trial should take weights and leave noise")
	}
	rotten := fileOf(data)
	data[len(data)/2]++
	if err := Pack(t.Context(), io.Discard, rotten, nil, rotten.Digest.Verifier()); fault.KindOf(err) != fault.Integrity {
		t.Errorf("a rotten blob: %v", err)
	}
}

func TestACardNamesItsBaseModels(t *testing.T) {
	for card, want := range map[string]string{
		"---\nlicense: mit\nbase_model: org/a\n---\n# Text":         "[org/a]",
		"\ufeff---\r\nbase_model:\r\n- org/a\r\n- org/b\r\n---\r\n": "[org/a org/b]",
		"# Text\nbase_model: org/a\n---\n":                          "[]",
		"---\nbase_model: [\n---\n":                                 "[]",
	} {
		if got := fmt.Sprint(BaseModels([]byte(card))); got != want {
			t.Errorf("%q gives %s", card, got)
		}
	}
}
