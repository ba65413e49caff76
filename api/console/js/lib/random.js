// crypto.randomUUID exists only under HTTPS, and a console inside a network may lack that.
export const randomID = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, '0')).join('');
