# shellcheck shell=sh
# Runs once before the snapshot, so that every clone has these programs in its page cache.
for name in cat rm mkdir sleep tr sed grep sort git curl; do
    "$name" --version
done
python3 -c 'import asyncio, csv, json, multiprocessing, pathlib, shutil, socket, sqlite3, subprocess, urllib.request'
