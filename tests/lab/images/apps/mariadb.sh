# shellcheck shell=bash disable=SC2154 # The lab sets the variables.
# Stands in for the official image: its user, and Debian's build of the same series.
image_name mariadb:10.11
image_config '{"Env": ["PATH=/usr/bin:/usr/sbin:/bin"]}'

add_busybox
for program in bash mariadb mariadb-dump timeout; do
  rm -f "bin/$program"
  add_program "$program"
done
cp -a "$cache/apps/mariadb/usr" .
install /usr/bin/my_print_defaults usr/bin
add_libraries "$PWD/usr/sbin/mariadbd"
mkdir -p etc
echo mysql:x:999:999::/var/lib/mysql:/bin/sh >etc/passwd
