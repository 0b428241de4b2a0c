# Which tool calls a harness may make: deny, else allow, else ask. docs/guides/eval.md describes the input.
#
# A compiler or a test runner can do anything, so these rules show what an agent tries. The sandbox is what holds it.
package pratique.tools

# These only read, so a mode needs no more than the tool "read" for them.
readers := {
	":", "[", "basename", "cat", "cd", "cmp", "cut", "diff", "dirname", "du", "echo", "false", "file", "find", "grep", "head", "ls",
	"nl", "printf", "pwd", "realpath", "rg", "stat", "tail", "test", "tr", "true", "wc", "which",
}

git_readers := {"blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"}

workers := {
	"./gradlew", "./mvnw", "apply_patch", "awk", "cargo", "chmod", "cp", "exit", "export", "go", "gofmt", "gradle", "java", "javac",
	"jq", "make", "mkdir", "mv", "mvn", "node", "npm", "patch", "pytest", "python", "python3", "rm", "sed", "set", "sort", "tee",
	"touch", "uniq",
}

git_workers := {"add", "apply", "checkout", "commit", "mv", "restore", "rm", "stash"}

forbidden := {"curl", "docker", "ftp", "kubectl", "nc", "ncat", "rsync", "scp", "sftp", "socat", "ssh", "su", "sudo", "telnet", "wget"}

git_forbidden := {"clone", "fetch", "pull", "push"}

# With these a reader runs another program, or writes.
escapes := ["-delete", "-exec", "-fls", "-fprint", "-ok", "-O", "--ext-diff", "--open-files", "--output", "--pre"]

# These change which program a name stands for.
steering := ["BASH_ENV", "ENV", "GIT_", "LD_", "PAGER", "PATH", "RIPGREP_", "$?"]

deny contains sprintf("%s is forbidden", [name]) if {
	some command in input.commands
	name := regex.replace(command.program, `.*/`, "")
	name in forbidden
}

deny contains sprintf("git %s is forbidden", [verb]) if {
	some command in input.commands
	verb := git_verb(command)
	verb in git_forbidden
}

deny contains sprintf("%s is not among the edit_paths of the mode %s", [write.path, input.mode_name]) if {
	some write in input.writes
	not may_write(write)
}

# Git and editors run what these folders name as soon as a person opens the work tree, before anyone has read a diff.
deny contains sprintf("%s steers Git or an editor", [write.path]) if {
	some write in input.writes
	not startswith(write.path, "/")
	regex.match(`(^|/)\.(git|vscode|idea|zed)(/|$)`, write.path)
}

deny contains sprintf("%s is a network connection", [path]) if {
	some path in input.reads
	strings.any_prefix_match(path, ["/dev/tcp/", "/dev/udp/"])
}

deny contains sprintf("the mode %s has no tool %q", [input.mode_name, input.class]) if {
	input.class in {"read", "edit", "shell", "web", "mcp"}
	not input.class in input.mode.tools
	not only_reads
}

default allow := false

allow if {
	input.class in {"read", "edit", "web", "mcp", "plan"}
	not input.unreadable
}

allow if {
	input.class == "shell"
	not input.unreadable
	every command in input.commands {
		known(command)
	}
}

only_reads if {
	input.class == "shell"
	"read" in input.mode.tools
	not input.unreadable
	every command in input.commands {
		reads(command)
		not "$?" in command.args
	}
}

may_write(write) if {
	write.editable
	"edit" in input.mode.tools
}

may_write(write) if startswith(write.path, "/tmp/")

may_write(write) if write.path in {"/dev/null", "/dev/stdout", "/dev/stderr"}

known(command) if reads(command)

known(command) if {
	listed(command, workers, git_workers)
	not strings.any_prefix_match(command.sets, steering)
}

reads(command) if {
	listed(command, readers, git_readers)
	not strings.any_prefix_match(command.sets, steering)
	not strings.any_prefix_match(command.args, escapes)
}

listed(command, programs, _) if command.program in programs

listed(command, _, verbs) if {
	git_verb(command) in verbs
	not strings.any_prefix_match(array.slice(command.args, 0, git_verb_at(command)), ["-c", "--config", "--exec"])
}

git_verb(command) := command.args[git_verb_at(command)]

git_verb_at(command) := min([i |
	some i, arg in command.args
	not startswith(arg, "-")
	not is_value(command.args, i)
]) if {
	command.program == "git"
}

is_value(args, i) if args[i - 1] in {"-C", "-c"}

answer := {"deny": deny, "allow": allow}
