//! A program on a PTY, with a model of its screen to wait on.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::DEADLINE;

type Keys = Arc<Mutex<Box<dyn Write + Send>>>;

struct Emulator {
    keys: Keys,
    title: String,
    bells: usize,
}

impl vt100::Callbacks for Emulator {
    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into();
    }

    fn audible_bell(&mut self, _: &mut vt100::Screen) {
        self.bells += 1;
    }

    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        if let Some(answer) = crate::queries::answer(screen, prefix, params, action) {
            let _ = self.keys.lock().unwrap().write_all(answer.as_bytes());
        }
    }
}

struct Output {
    parser: vt100::Parser<Emulator>,
    raw: Vec<u8>,
    closed: bool,
}

pub struct Term {
    output: Arc<(Mutex<Output>, Condvar)>,
    keys: Keys,
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

impl Term {
    pub fn spawn(command: CommandBuilder, cols: u16, rows: u16) -> Self {
        let pty =
            portable_pty::native_pty_system().openpty(PtySize { rows, cols, ..Default::default() }).unwrap();
        let child = pty.slave.spawn_command(command).unwrap();
        let keys = Arc::new(Mutex::new(pty.master.take_writer().unwrap()));
        let emulator = Emulator { keys: keys.clone(), title: String::new(), bells: 0 };
        let parser = vt100::Parser::new_with_callbacks(cells(rows), cells(cols), 0, emulator);
        let output =
            Arc::new((Mutex::new(Output { parser, raw: Vec::new(), closed: false }), Condvar::new()));
        let (mut reader, shared) = (pty.master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 65536];
            loop {
                let count = reader.read(&mut buffer).unwrap_or(0);
                let mut output = shared.0.lock().unwrap();
                output.parser.process(&buffer[..count]);
                output.raw.extend(&buffer[..count]);
                output.closed = count == 0;
                shared.1.notify_all();
                if output.closed {
                    break;
                }
            }
        });
        Self { output, keys, master: pty.master, child }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// The screen's rows as plain text.
    pub fn text(&self) -> String {
        text_of(self.output.0.lock().unwrap().parser.screen())
    }

    /// The screen with its colours and modes.
    pub fn screen(&self) -> vt100::Screen {
        self.output.0.lock().unwrap().parser.screen().clone()
    }

    pub fn title(&self) -> String {
        self.output.0.lock().unwrap().parser.callbacks().title.clone()
    }

    pub fn bells(&self) -> usize {
        self.output.0.lock().unwrap().parser.callbacks().bells
    }

    /// Everything written since the last call, so that a test can see what only flashed.
    pub fn take_output(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.output.0.lock().unwrap().raw)).into()
    }

    pub fn send(&self, keys: &str) {
        self.keys.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Submits a one-line prompt to the Claude on this screen.
    pub fn prompt(&self, text: &str) {
        self.send(&format!("\x1b[200~{text}\x1b[201~"));
        self.wait(&format!("❯\u{a0}{text}"));
        self.send("\r");
    }

    /// Presses a key at the dialog that shows `text`, again if need be: Claude drops keys for a moment after
    /// it draws one.
    #[track_caller]
    pub fn answer(&self, text: &str, key: &str) {
        self.wait(text);
        std::thread::sleep(Duration::from_millis(300));
        for _ in 0..5 {
            self.send(key);
            if self.wait_within(DEADLINE / 5, |screen| !screen.contains(text)).is_some() {
                return;
            }
        }
        panic!("{key:?} did not close the dialog with {text:?}");
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.output.0.lock().unwrap().parser.screen_mut().set_size(cells(rows), cells(cols));
        self.master.resize(PtySize { rows, cols, ..Default::default() }).unwrap();
    }

    #[track_caller]
    pub fn wait(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    /// Returns the first screen that passes `check`.
    #[track_caller]
    pub fn wait_until(&self, what: &str, check: impl FnMut(&str) -> bool) -> String {
        self.wait_within(DEADLINE, check)
            .unwrap_or_else(|| panic!("timed out waiting for {what:?} on the screen"))
    }

    pub fn wait_within(&self, time: Duration, mut check: impl FnMut(&str) -> bool) -> Option<String> {
        let deadline = Instant::now() + time;
        let mut output = self.output.0.lock().unwrap();
        loop {
            let text = text_of(output.parser.screen());
            if check(&text) {
                return Some(text);
            }
            let left = deadline.checked_duration_since(Instant::now()).filter(|_| !output.closed)?;
            output = self.output.1.wait_timeout(output, left).unwrap().0;
        }
    }

    /// Waits for the program to end and returns its exit code.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        crate::until("the program to exit", || self.child.try_wait().unwrap()).exit_code()
    }
}

fn text_of(screen: &vt100::Screen) -> String {
    let rows: Vec<_> =
        screen.rows(0, screen.size().1.get()).map(|row| row.trim_end_matches(' ').to_owned()).collect();
    rows.join("\n")
}

impl Drop for Term {
    fn drop(&mut self) {
        if let Ok(output) = self.output.0.lock()
            && std::thread::panicking()
        {
            eprintln!("--- screen ---\n{}\n--------------", text_of(output.parser.screen()).trim_end());
        }
        if let Ok(None) = self.child.try_wait() {
            crate::process::kill(self.pid());
            let _ = self.child.wait();
        }
    }
}
