#!/bin/sh
# Makes a repository, packs it and reads it back. Fixed dates give the same ids in every run.
set -eu
export GIT_AUTHOR_DATE='2020-01-01 00:00 +0000' GIT_COMMITTER_DATE='2020-01-01 00:00 +0000'

git init --quiet --initial-branch=main repository
cd repository
git config user.name Tester
git config user.email tester@example.invalid
git config pack.threads 2
for count in 1000 2000 3000 4000 5000; do
    seq "$count" >numbers
    git add numbers
    git commit --quiet --message "Count to $count"
done
git gc --quiet
git fsck
git log --stat
