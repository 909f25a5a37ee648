# Sourced with $TARGET set: readies Rust's standard library for that target, and sets $build_std to the flags that
# cargo then needs. Where rustup cannot add the target, the library is built from conda-forge's copy of its source.
build_std=
if [ ! -d "$(rustc --print target-libdir --target "$TARGET")" ] && ! rustup target add "$TARGET" 2>/dev/null; then
    source=$PWD/build/rust-src
    version=$(rustc --version | cut -d ' ' -f 2)
    if [ ! -d "$source" ]; then
        micromamba create --yes --quiet --prefix "$source" --channel conda-forge --no-deps "rust-src=$version"
    fi
    export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT="$source/lib/rustlib/src/rust/library"
    build_std=-Zbuild-std${STD_CRATES:+=$STD_CRATES}
fi
