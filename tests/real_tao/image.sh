#!/bin/sh
# image.sh TAG BACKEND: an image with a shell and the system libraries that BACKEND, once mounted, needs.
# It is made of this machine's own Debian files, so no registry is needed.
set -eu
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root/usr/bin" "$root/usr/lib" "$root/usr/lib64" "$root/etc" "$root/root" "$root/workspace"
mkdir -m 1777 "$root/tmp"
for folder in bin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
programs=$(dpkg -L bash dash coreutils grep sed | grep '/bin/.')
libraries=$(
    ldd $programs $(find "$2" -name 'cv2*.so') 2>/dev/null | grep -o ' /lib/[^ ]*'
    dpkg -L libc6 libstdc++6 | grep -v gconv | grep '\.so'
)
for file in $(printf '%s\n' $programs $libraries | sort -u); do
    [ ! -f "$file" ] || install -D "$file" "$root$file"
done
echo 'root:x:0:0::/root:/bin/bash' > "$root/etc/passwd"
# As in NVIDIA's images, the first process is an idle bash. Containers inherit the label.
tar -C "$root" -c . | docker import -c 'WORKDIR /workspace' -c 'CMD ["/bin/bash"]' -c 'LABEL taorun-tests=yes' - "$1"
