//! Names the shared library, and keeps it loaded.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    match std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default().as_str() {
        "windows" => {}
        "macos" => {
            println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libfencepost.1.dylib");
        }
        // Its threads and its fork and exit hooks outlive any `dlclose`.
        _ => println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libfencepost.so.1,-z,nodelete"),
    }
}
