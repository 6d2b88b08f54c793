//! The `read-only` preset's table of plain programs. See `flags` for its notation.
//!
//! Left out on purpose: flags that take a list of files from a file (`--files0-from`, `sha256sum -c`), that follow
//! links while descending (`ls -L`, `du -L`, `tree -l`), and that run a helper (`sort --compress-program`, `file -z`).

use super::Operands::{Count, Entries, InOut, List, None, Only, Read, Text};
use super::{Program, program};
use crate::glob::listed;
use crate::shell::Arg;

#[rustfmt::skip]
pub(super) const PROGRAMS: &[Program] = &[
    program("cat", Read, &["-A -b -e -E -n -s -t -T -u -v --number --number-nonblank --show-all --show-ends --show-tabs \
        --squeeze-blank --show-nonprinting"]),
    program("head", Read, &["NUMBER -n= -c= -q -v --lines= --bytes= --quiet --verbose"]),
    program("tail", Read, &["NUMBER -n= -c= -q -v -r -f -F --lines= --bytes= --quiet --verbose --follow=?"]),
    program("tac rev", Read, &[""]),
    program("nl", Read, &["-b= -n= -w= -s= -v= -i= --body-numbering= --number-width="]),
    program("cut", Read, &["-b= -c= -d= -f= -s --bytes= --characters= --delimiter= --fields= --complement \
        --only-delimited --output-delimiter="]),
    program("sort", Read, &["-b -c -C -d -f -g -h -i -M -n -r -R -s -u -V -z -k= -t= -o=> --output=> --key= --reverse \
        --unique --numeric-sort --human-numeric-sort --version-sort --ignore-case --stable --field-separator="]),
    program("uniq", InOut, &["-c -d -D -i -u -f= -s= -w= --count --repeated --unique --ignore-case"]),
    program("paste", Read, &["-s -d= --serial --delimiters="]),
    program("comm", Read, &["-1 -2 -3"]),
    program("join", Read, &["-i -t= -1= -2= -j= -a= -v= -e= -o="]),
    program("column", Read, &["-t -x -n -s= -c= -o="]),
    program("fold fmt", Read, &["-s -w= --width="]),
    program("expand unexpand", Read, &["-t="]),
    program("cmp", Read, &["-b -l -s -n= --silent --quiet"]),
    program("od", Read, &["-a -b -c -d -o -v -x -A= -t= -N= -j= -w=?"]),
    program("hexdump", Read, &["-b -c -C -d -v -x -n= -s="]),
    program("xxd", InOut, &["WORDS STOP -b -p -u -l= -s= -c= -g="]),
    program("iconv", Read, &["-c -f=: -t=:"]),
    program("bc", None, &["-l -q"]),
    program("strings", Read, &["-a -n="]),
    program("base64", Read, &["-d -w= --decode"]),
    program("md5sum md5 sha1sum sha256sum sha512sum b2sum cksum", Read, &["-b -t -q --tag"]),
    program("shasum", Read, &["-b -t -a="]),
    program("wc", Count, &["-c -l -L -m -w --bytes --chars --lines --words --max-line-length"]),
    program("file", Count, &["-b -i -I -h --brief --mime --mime-type --mime-encoding"]),
    program("ls", List, &["-1 -a -A -b -B -c -C -d -f -F -g -G -h -H -i -k -l -m -n -N -o -p -q -Q -r -R -s -S -t -u -U -v \
        -x -X -@ -I= --all --almost-all --classify --color=? --directory --full-time --group-directories-first \
        --human-readable --ignore= --hide= --inode --recursive --reverse --size --sort= --time= --time-style= \
        --block-size="]),
    program("tree", List, &["-a -C -d -D -f -F -g -h -i -J -n -p -r -s -t -u -v -L= -I= -P= --dirsfirst --du \
        --filelimit= --gitignore --noreport --prune --charset=: --matchdirs --sort="]),
    program("du", Entries, &["-a -b -c -h -k -m -s -S -x -d= --all --apparent-size --exclude= --human-readable --max-depth= \
        --summarize --total"]),
    program("df", List, &["-h -H -i -k -m -P -T --human-readable"]),
    program("stat", List, &["-L -t -x -c= -f= --format= --printf= --terse --dereference"]),
    program("realpath", List, &["-e -m -s -q --relative-to=/ --relative-base=/"]),
    program("readlink", Entries, &["-e -f -m -n"]),
    program("basename", Text, &["-a -s="]),
    program("dirname", Text, &[""]),
    program("tr", Text, &["-c -C -d -s -t --delete --squeeze-repeats --complement"]),
    program("seq", Text, &["-w -s= -f="]),
    program("expr sleep", Text, &[""]),
    program("which whereis type", Text, &["-a -p -P -t"]),
    program("pwd", None, &["-L -P"]),
    program("whoami groups arch nproc uptime tty locale", None, &[""]),
    program("id", None, &["-u -g -G -n"]),
    program("hostname", None, &["-s -f"]),
    program("uname", None, &["-a -m -n -o -p -r -s -v"]),
    program("free", None, &["-g -h -m"]),
    // Other forms print each process's environment.
    program("ps", Only("aux ax"), &["WORDS -ef -A"]),
    program("pgrep", Text, &["-a -c -f -l -x"]),
    program("go/version rustup/show", Only("active-toolchain"), &[""]),
    program("rustup/toolchain/list rustup/target/list", None, &["--installed"]),
];

/// Programs that do nothing else when asked for their version or help.
const TOOLS: &str = "node npm npx pnpm yarn bun deno tsc python python3 pip pip3 uv poetry pytest ruff mypy cargo rustc \
    rustup rustfmt git gh make cmake ninja gcc g++ cc clang clang++ java javac mvn gradle ruby gem bundle php composer \
    perl dotnet swift docker jq rg fd grep sed awk curl wget bash zsh sqlite3 psql";
/// Those with a short flag for it; elsewhere `-v` may mean verbose.
const SHORT_VERSIONS: &[(&str, &str)] = &[
    ("node npm pnpm yarn bun tsc ruby php docker", "-v"),
    ("python python3 pip pip3 cargo rustc rustup uv", "-V"),
    ("rustc cargo", "-vV"),
    ("java javac", "-version"),
];

pub(super) fn asks_version(name: &str, args: &[Arg]) -> bool {
    let [only] = args else { return false };
    (only.is("--version") || only.is("--help")) && listed(TOOLS, name)
        || SHORT_VERSIONS.iter().any(|(names, flag)| only.is(flag) && listed(names, name))
}
