package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/pratique/pratique/internal/base/config"
	"github.com/pratique/pratique/internal/base/fault"
	"github.com/pratique/pratique/internal/base/textfile"
)

// GitNamespace is the namespace in which Git signs with an SSH key.
const GitNamespace = "git"

// GitSSH checks the armoured SSH signature of a commit or a tag, and says which of the signers made it.
func GitSSH(signed, armoured []byte, signers []config.Signer) (string, error) {
	signature, err := sshsig.Unarmor(armoured)
	if err != nil {
		return "", fault.Integrity.Errorf("read an SSH signature: %w", err)
	}
	name := "SSH key " + ssh.FingerprintSHA256(signature.PublicKey)
	if err := sshsig.Verify(bytes.NewReader(signed), signature, signature.PublicKey, signature.HashAlgorithm, GitNamespace); err != nil {
		return "", fault.Integrity.Errorf("the signature by the %s does not hold: %w", name, err)
	}
	for _, s := range signers {
		if s.Anyone {
			return name, nil
		}
		if s.SSH == "" {
			continue
		}
		keys, err := readSSHKeys(s.SSH)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), signature.PublicKey.Marshal()) }) {
			return cmp.Or(s.Name, name), nil
		}
	}
	return "", fault.Integrity.Errorf("the signature is by the %s, which the rule does not name", name)
}

// readSSHKeys reads one key a line, as a .pub file or Git's allowed signers have them. It refuses an option that
// would limit a key, since nothing here would apply it.
func readSSHKeys(text string) (keys []ssh.PublicKey, err error) {
	for i, line := range strings.Split(textfile.WithLF(text), "\n") {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return word == `namespaces="`+GitNamespace+`"` })
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		key, _, before, _, err := ssh.ParseAuthorizedKey([]byte(strings.Join(words, " ")))
		limits := slices.ContainsFunc(before, func(word string) bool { return strings.Contains(word, "=") || word == "cert-authority" })
		if err != nil || limits {
			return nil, fmt.Errorf("line %d of the SSH keys is not a public key as in a .pub file, with at most a name before it; "+
				"an authority or a period of validity is not supported", i+1)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("the list of SSH keys is empty")
	}
	return keys, nil
}
