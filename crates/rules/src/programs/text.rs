//! `jq`, `yq` and `date`, whose operands say what they do.

use super::{Preset, Understood, Usage, certain, flags};
use crate::glob::listed;
use crate::shell::{Arg, Command, Touch};

const JQ: &str = "-a -c -C -e -j -M -n -r -R -s -S --arg== --argjson== --ascii-output --color-output --compact-output \
    --exit-status --indent= --join-output --monochrome-output --null-input --raw-input --raw-output --slurp \
    --sort-keys --tab";
/// Words of a filter that reach the environment or other files.
const JQ_OUTSIDE: &[&str] = &["env", "ENV", "import", "include", "modulemeta", "get_search_list"];

/// Two programs go by the name `yq`, with different functions. These only look at the input in both.
const YQ_FUNCTIONS: &str =
    "keys length select has type map sort unique to_entries contains not and or true false null";
const DATE: &str = "-u -R -I=? -d= -r=/ -v= --utc --date= --iso-8601=? --rfc-3339= --rfc-email";

pub(super) fn jq(args: &[Arg]) -> Understood {
    let parsed = flags::parse(&[JQ], args)?;
    let mut usage = Usage::new(Preset::ReadOnly);
    let Some((filter, files)) = parsed.operands.split_first() else { return Ok(usage) };
    let filter = certain(filter)?.text;
    let inside_name = |c: char| c.is_ascii_alphabetic() || c == '_';
    for word in JQ_OUTSIDE {
        for (at, _) in filter.match_indices(word) {
            let (before, after) = (&filter[..at], &filter[at + word.len()..]);
            // After a dot it is a field, and straight after a quote the start of a string.
            let quoted = before.ends_with('"') && after.starts_with('"');
            if !(before.ends_with(inside_name)
                || before.ends_with('.')
                || after.starts_with(inside_name)
                || quoted)
            {
                return Err(format!("`{word}` in its filter reads outside the input"));
            }
        }
    }
    files.iter().for_each(|file| usage.add(Touch::Read, file));
    Ok(usage)
}

pub(super) fn yq(command: &Command) -> Understood {
    let parsed = flags::parse(&["-e -r -P -y -o="], &command.args[1..])?;
    let (filter, files) = parsed.operands.split_first().ok_or("it has no filter")?;
    // One of them takes the filter for a file if there is one of that name.
    let is_file = filter.path(command.cwd.as_deref()).is_none_or(|path| path.is_file());
    if is_file || !only_selects(&certain(filter)?.text) {
        return Err("its filter is not among those known to be safe".into());
    }
    let mut usage = Usage::new(Preset::ReadOnly);
    files.iter().for_each(|file| usage.add(Touch::Read, file));
    Ok(usage)
}

/// Whether a filter is made of fields, numbers, plain strings and known functions.
fn only_selects(filter: &str) -> bool {
    let pieces: Vec<&str> = filter.split('"').collect();
    let is_code = |code: &str| {
        let word = |word: &str| {
            word.starts_with('.') && !word.contains("..")
                || word.bytes().all(|byte| byte.is_ascii_digit())
                || listed(YQ_FUNCTIONS, word)
        };
        code.split(|c| " |,()[]=!<>".contains(c))
            .all(|own| word(own) && own.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c)))
    };
    !filter.contains('\\')
        && pieces
            .chunks(2)
            .all(|pair| is_code(pair[0]) && (pair.len() == 1 || pair[0].ends_with([' ', '(', '['])))
}

/// Any operand but a format sets the clock.
pub(super) fn date(args: &[Arg]) -> Understood {
    let parsed = flags::parse(&[DATE], args)?;
    match parsed.operands.iter().find(|operand| !operand.text.starts_with('+')) {
        Some(operand) => Err(format!("`{}` would set the clock", operand.shown())),
        None => Ok(Usage::of(Preset::ReadOnly, &parsed)),
    }
}
