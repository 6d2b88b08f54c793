//! The two questions that Claude asks of a terminal, and waits on. The tests' terminal shares this file.

/// The answer to a control sequence, if it is one of them.
pub fn answer(screen: &vt100::Screen, prefix: Option<u8>, params: &[&[u16]], action: char) -> Option<String> {
    let (row, column) = screen.cursor_position();
    match (prefix, action, params) {
        (None, 'c', _) => Some("\x1b[?62c".into()),
        (None, 'n', [[6]]) => Some(format!("\x1b[{};{}R", row + 1, column + 1)),
        _ => None,
    }
}
