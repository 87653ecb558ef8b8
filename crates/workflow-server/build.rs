fn main() {
    // The built-in workflows are embedded as a folder, whose new files the compiler would not notice.
    println!("cargo::rerun-if-changed=builtin");
}
