# shellcheck shell=bash
# Images made of local programs.

# pack_image NAME ROOT ENTRYPOINT_JSON OUT: an OCI image configuration and one
# layer, in the archive layout that ctr, podman, buildah and kind all import.
pack_image() {
  local name=$1 root=$2 entrypoint=$3 out=$4 work=$2.image
  mkdir "$work"
  tar -C "$root" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 -cf "$work/layer.tar" .
  jq -n --arg arch "$(dpkg --print-architecture)" --argjson entrypoint "$entrypoint" \
    --arg layer "sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)" '
    {os: "linux", architecture: $arch, rootfs: {type: "layers", diff_ids: [$layer]},
     config: {Entrypoint: $entrypoint, Env: ["PATH=/usr/local/bin:/bin"]}}' >"$work/config.json"
  jq -n --arg name "$name" \
    '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$work/manifest.json"
  tar -C "$work" -cf "$out" manifest.json config.json layer.tar
  rm -rf "$root" "$work"
}

# add_program ROOT FILE: FILE as /usr/local/bin/NAME, with the libraries it needs.
add_program() {
  local root=$1 file=$2 libraries library applet
  install -D -m 755 "$file" "$root/usr/local/bin/${file##*/}"
  libraries=$(ldd "$file" 2>/dev/null) || true # fails on static programs and scripts
  [[ $libraries != *"not found"* ]] || die "$file needs a library that is not installed"
  # ldd also says this of programs that need the loader and no library.
  if [[ $libraries == *"statically linked"* ]]; then libraries=$(ldd /bin/sh | grep /ld-); fi
  while read -r library; do
    # The loader keeps its path; libraries go where it looks without a cache.
    if [[ $library == "=> "* ]]; then
      install -D -m 755 "${library#=> }" "$root/usr/lib/${library##*/}"
    else
      install -D -m 755 "$library" "$root$library"
    fi
  done < <(grep -oE '(=> )?/[^ ]+' <<<"$libraries")
  if [[ ${file##*/} == busybox ]]; then
    for applet in $("$file" --list); do ln -sf /usr/local/bin/busybox "$root/bin/$applet"; done
  fi
}

# queue_image NODE FILE: have the node import FILE when it next boots.
queue_image() {
  mkdir -p "$RUN/$1/inbox"
  cp "$2" "$RUN/$1/inbox/$(date +%s%N).tar"
}
