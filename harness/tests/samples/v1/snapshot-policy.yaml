network:
  allow: ["localhost:18080"]
