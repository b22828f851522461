import { useEffect, useState } from "react";

// Its header makes each request need a CORS preflight.
export function useApi(path) {
  const [data, setData] = useState(null);
  useEffect(() => {
    fetch(import.meta.env.VITE_API + path, { headers: { "X-Client": "shop" } })
      .then((response) => response.json())
      .then(setData);
  }, [path]);
  return data;
}
