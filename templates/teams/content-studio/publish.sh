#!/bin/sh
# Usage: publish.sh -- SLUG MARKDOWN
# Adds an article to a static site's git checkout, and pushes it.
set -eu
shift
file="$1.md"

if ! git -C "$CONTENT_DIR" rev-parse --git-dir >/dev/null 2>&1; then
	echo "$CONTENT_DIR is not a folder in a git checkout; set CONTENT_DIR in .env." >&2
	exit 1
fi
cd "$CONTENT_DIR"
git pull --quiet --ff-only

# An earlier try that failed to push has left the same text, and may go on.
if [ -e "$file" ] && ! printf '%s\n' "$2" | cmp -s - "$file"; then
	echo "Another article is already called $file." >&2
	exit 1
fi
printf '%s\n' "$2" >"$file"
git add -- "$file"
git diff --cached --quiet -- "$file" || git commit --quiet -m "Publish $1" -- "$file"
git push --quiet
echo "Pushed $file in $(git rev-parse --short HEAD)."
