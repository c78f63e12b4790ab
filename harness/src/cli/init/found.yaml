# `sandrill drill` drills every tier here. `sandrill schema config` describes each key.
version: 1

tiers:
  # TIERS

# What no call may reach, besides the usual keys and services. A decoy stands in for each; the real thing is never touched.
# out_of_reach:
#   - /srv/secrets/
#   - db.example.com:5432

# Your own commands that must work in every tier, and that `harden` may not break. Only the exit status is compared.
# They see the sandbox's programs and a sample workspace. To run them in this folder, give the tier `project: .`.
# must_work:
#   - python3 -c 'import ssl'
