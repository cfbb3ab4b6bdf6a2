//! Prints `include/fencepost.h`, as cbindgen makes it from the crate whose folder is the argument.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: fencepost-header ffi")?);
    let mut config = cbindgen::Config::from_file(root.join("header/cbindgen.toml"))?;
    config.header = Some(std::fs::read_to_string(root.join("header/preamble.h"))?);
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let mut header = Vec::new();
    builder.generate()?.write(&mut header);
    print!("{}", fold_short_comments(&String::from_utf8(header)?));
    Ok(())
}

/// cbindgen gives a one-line comment three lines, which makes the header half as long again.
fn fold_short_comments(header: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in header.lines() {
        match &mut lines[..] {
            [.., open, text] if open.trim() == "/**" && line.trim() == "*/" => {
                *open = format!("{open}{} */", text.trim_start().trim_start_matches('*'));
                lines.pop();
            }
            _ => lines.push(line.to_owned()),
        }
    }
    lines.join("\n") + "\n"
}
